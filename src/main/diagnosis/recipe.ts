// What a diagnosis leaves in history in place of its tensors: how to compute them again, and how to know them.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import type { DiagnosisRequest, DiagnosisResult, TraceRole } from '../../core/diagnosis/result.ts';
import {
  TRACE_ROLES,
  traceBytes,
  tracesToKeep,
  type KeptTraces,
  type RunTraces,
} from '../../core/history/kept-traces.ts';
import { writeTraceFile } from '../../core/trace/trace-file.ts';
import { chunksOf } from '../../core/trace/rows.ts';
import type { Recording } from '../../core/trace/trace.ts';
import { anchorPaths } from '../config/anchor-paths.ts';
import type { RunEnd } from '../history/history.ts';
import { isCopy } from '../library/uploads.ts';
import { pinReference } from '../models/resolve.ts';

export interface Recipe {
  /** It gives the same run from any working folder, and after a branch on the Hub has moved. */
  request: DiagnosisRequest;
  /** Whether the candidate ran on a window's WebGPU, which may round otherwise than this process's. */
  ranInWindow: boolean;
  /** By role and stage, for each stage that the candidate recorded. */
  checksums: Record<TraceRole, Record<string, number>>;
  /** Of the largest of the three traces. */
  traceBytes: number;
}

/** In place of the checksum of values that were not kept to the end. The candidate's, and the files' stamps, vouch for them. */
export const NO_CHECKSUM = -1;

/** It guards against accidents only, and reads gigabytes a second. */
export function checksumOf(recording: Recording): number {
  if (recording.kind === 'sampled') return crc32(JSON.stringify(recording.samples));
  return chunksOf(recording).reduce((sum, values) => crc32(values, sum), crc32(Int32Array.from(recording.rows)));
}

export function asFiles(traces: KeptTraces): Record<string, Uint8Array> {
  return Object.fromEntries(Object.entries(traces).map(([role, trace]) => [role, writeTraceFile(trace)]));
}

interface Diagnosed {
  request: DiagnosisRequest;
  result: DiagnosisResult;
  traces: RunTraces;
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
    request: await pinned(request, result),
    ranInWindow: hasWindow && engine === 'webgpu',
    checksums: checksumsOf(traces),
    traceBytes: Math.max(...TRACE_ROLES.map((role) => traceBytes(traces[role]))),
  };
  const isDroppedTrace = engine === null && !request.with && isCopy(recipe.request.candidate);
  const isCandidateFleeting = engine !== 'cpu' && !isDroppedTrace;
  return { recipe, traces: asFiles(tracesToKeep(result, traces, { isCandidateFleeting, mostBytes })) };
}

function checksumsOf(traces: RunTraces): Recipe['checksums'] {
  const checksums: Recipe['checksums'] = { candidate: {}, expected: {}, reference: {} };
  for (const role of TRACE_ROLES) {
    for (const name of traces[role].dropped ?? []) checksums[role][name] = NO_CHECKSUM;
    for (const [name, recording] of traces[role].recordings) {
      if (traces.candidate.recordings.has(name)) checksums[role][name] = checksumOf(recording);
    }
  }
  return checksums;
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
