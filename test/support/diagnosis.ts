import { writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { DiagnosisRequest, DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { captureTrace, type CaptureRequest } from '../../src/core/runtime/capture.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { readTraceFile, writeTraceFile } from '../../src/core/trace/trace-file.ts';
import type { DenseRecording, Trace } from '../../src/core/trace/trace.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { modelPath, PROMPT, temporaryFolder, tracePath } from './fixtures.ts';

/** Transformers' own trace of a tiny model, to edit. */
export async function loadTrace(family: string) {
  return structuredClone(await readTraceFile(await fileSource(tracePath(family))));
}

/** The trace of a tiny model with a fault planted. `family` may be a model's path. */
export async function faultyTrace(family: string, patch: ModelPatch, request: Partial<CaptureRequest> = {}) {
  const model = await applyModelPatch(await openModel(isAbsolute(family) ? family : modelPath(family)), patch);
  return captureTrace(createCpuEngine(model), model, { prompt: PROMPT, decodeSteps: 6, sampling: GREEDY, ...request });
}

export function saved(trace: Trace) {
  const path = join(temporaryFolder(), 'trace.safetensors');
  writeFileSync(path, writeTraceFile(trace));
  return path;
}

export function valuesOf(trace: Trace, name: string) {
  return (trace.recordings.get(name) as DenseRecording).values;
}

export function keepOnly(trace: Trace, names: RegExp) {
  return { ...trace, recordings: new Map([...trace.recordings].filter(([name]) => names.test(name))) };
}

export async function diagnosisOf(request: DiagnosisRequest) {
  return (await diagnose({ engine: 'cpu', ...request })).result;
}

export function diagnoseTrace(trace: Trace, family: string, more: Partial<DiagnosisRequest> = {}) {
  return diagnosisOf({ candidate: saved(trace), reference: modelPath(family), ...more });
}

/** `[boundary, layer, ...confirmed causes]`. */
export function findingOf({ firstDivergence, causes }: DiagnosisResult) {
  const confirmed = causes.filter((cause) => cause.confirmed).map(({ id }) => id);
  return [firstDivergence?.boundary, firstDivergence?.layer, ...confirmed];
}
