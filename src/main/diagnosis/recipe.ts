// What a diagnosis leaves in history in place of its tensors: how to compute them again, and how to know them.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { DiagnosisRequest, DiagnosisResult, TraceRole } from '../../core/diagnosis/result.ts';
import {
  TRACE_ROLES,
  traceBytes,
  tracesToKeep,
  type KeptTraces,
  type RunTraces,
} from '../../core/history/kept-traces.ts';
import { writeTraceFile } from '../../core/trace/trace-file.ts';
import type { Trace } from '../../core/trace/trace.ts';
import { anchorPaths } from '../config/anchor-paths.ts';
import type { RunEnd } from '../history/history.ts';
import { isCopy } from '../library/uploads.ts';
import { pinReference } from '../models/resolve.ts';
import type { Diagnosis } from './examine-sides.ts';
import { fingerprintOf } from './fingerprint.ts';

export interface Recipe {
  /** It gives the same run from any working folder, and after a branch on the Hub has moved. */
  request: DiagnosisRequest;
  /** Whether the candidate ran on a window's WebGPU, which may round otherwise than this process's. */
  ranInWindow: boolean;
  /** By role and stage, for each stage that the candidate recorded. */
  checksums: Record<TraceRole, Record<string, number>>;
  /** Of the largest of the three traces, with the values that there was no room to hold. */
  traceBytes: number;
}

export function asFiles(traces: KeptTraces): Record<string, Uint8Array> {
  return Object.fromEntries(Object.entries(traces).map(([role, trace]) => [role, writeTraceFile(trace)]));
}

interface Diagnosed extends Diagnosis {
  request: DiagnosisRequest;
  hasWindow: boolean;
}

/** `mostBytes` is the most that one copy may take. */
export async function whatToKeep(
  { request, result, traces, hasWindow }: Diagnosed,
  mostBytes: number,
): Promise<Pick<RunEnd, 'traces' | 'recipe'>> {
  if (traces.candidate.recordings.size === 0) return {};
  const { engine } = result.candidate;
  const recipe: Recipe = {
    request: await pinned({ ...request, ...builtInText(request, result, traces.candidate) }, result),
    ranInWindow: hasWindow && engine === 'webgpu',
    checksums: checksumsOf(traces),
    traceBytes: Math.max(...TRACE_ROLES.map((role) => computedBytes(traces[role]))),
  };
  const isDroppedTrace = engine === null && !request.with && isCopy(recipe.request.candidate);
  const isCandidateFleeting = engine !== 'cpu' && !isDroppedTrace;
  return { recipe, traces: asFiles(tracesToKeep(result, traces, { isCandidateFleeting, mostBytes })) };
}

function computedBytes(trace: Trace): number {
  return [...(trace.dropped?.values() ?? [])].reduce((sum, { bytes }) => sum + bytes, traceBytes(trace));
}

function checksumsOf(traces: RunTraces): Recipe['checksums'] {
  const checksums: Recipe['checksums'] = { candidate: {}, expected: {}, reference: {} };
  for (const role of TRACE_ROLES) {
    for (const [name, { checksum }] of traces[role].dropped ?? []) checksums[role][name] = checksum;
    for (const [name, recording] of traces[role].recordings) {
      if (traces.candidate.recordings.has(name)) checksums[role][name] = fingerprintOf(recording).checksum;
    }
  }
  return checksums;
}

/** A later release may have another built-in prompt. */
function builtInText(
  { prompt }: DiagnosisRequest,
  { candidate, reference }: DiagnosisResult,
  { metadata }: Trace,
): Pick<DiagnosisRequest, 'prompt' | 'promptTokens'> {
  if (prompt !== undefined || reference.kind !== 'model' || candidate.engine === null) return {};
  return { prompt: metadata.messages?.at(-1)?.content ?? metadata.prompt, promptTokens: undefined };
}

/** A control and a report change no tensor, so they are left out. */
async function pinned(
  request: DiagnosisRequest,
  { candidate: { engine }, reference }: DiagnosisResult,
): Promise<DiagnosisRequest> {
  const { program, runtimeConfig } = request;
  const pins: Partial<DiagnosisRequest> = {
    control: undefined,
    report: undefined,
    program: program && existsSync(program) ? resolve(program) : program,
    runtimeConfig: anchorPaths(runtimeConfig, process.cwd()),
    ...((engine === 'cpu' || engine === 'webgpu') && { engine }),
  };
  for (const field of ['candidate', 'reference', 'model', 'adapter'] as const) {
    const given = request[field];
    if (given) pins[field] = await pinReference(given);
  }
  if (reference.fetched) pins.reference = `${reference.name.replace(/@.*/, '')}@${reference.fetched.commit}`;
  return { ...request, ...pins };
}
