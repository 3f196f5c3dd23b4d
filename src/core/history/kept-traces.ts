// Which of a diagnosis's tensors are kept with its run. The others are computed again when they are opened.
import type { DiagnosisResult, TraceRole } from '../diagnosis/result.ts';
import type { Recording, Trace } from '../trace/trace.ts';

export const TRACE_ROLES: readonly TraceRole[] = ['candidate', 'expected', 'reference'];

export type RunTraces = Record<TraceRole, Trace>;

/** By the role that each is stored under: a `TraceRole` for a whole trace, and "candidate near STAGE" for a part. */
export type KeptTraces = Record<string, Trace>;

/** Tensors of this size are not worth a wait. With its result, such a run still takes under 5 MB. */
const SMALL_BYTES = 4e6;
const SAMPLE_BYTES = 3 * Float64Array.BYTES_PER_ELEMENT;

export function isStoredUnder(storedRole: string, role: TraceRole): boolean {
  return storedRole === role || storedRole.startsWith(`${role} near `);
}

export function recordingBytes(recording: Recording | undefined): number {
  if (!recording) return 0;
  if (recording.kind === 'sampled') return recording.samples.length * SAMPLE_BYTES;
  return recording.rows.length * recording.width * Float32Array.BYTES_PER_ELEMENT;
}

export function traceBytes({ recordings }: Trace): number {
  return recordings.values().reduce((sum, recording) => sum + recordingBytes(recording), 0);
}

function totalBytes(traces: RunTraces): number {
  return TRACE_ROLES.reduce((sum, role) => sum + traceBytes(traces[role]), 0);
}

/** Whether they hold every tensor that was computed, and take no more than `mostBytes`. */
export function fitWhole(traces: RunTraces, mostBytes: number): boolean {
  return TRACE_ROLES.every((role) => !traces[role].dropped?.size) && totalBytes(traces) <= mostBytes;
}

function stageBytes(traces: RunTraces, name: string): number {
  return TRACE_ROLES.reduce((sum, role) => sum + recordingBytes(traces[role].recordings.get(name)), 0);
}

/** The stages that the candidate recorded, in the order they run. */
export function recordedStages({ stages }: DiagnosisResult, { candidate }: RunTraces): string[] {
  return stages.map(({ name }) => name).filter((name) => candidate.recordings.has(name));
}

/** Without those that hold nothing. */
export function wholeTraces(traces: Partial<RunTraces>): KeptTraces {
  return Object.fromEntries(Object.entries(traces).filter(([, trace]) => trace.recordings.size > 0));
}

/** As many of `stages` as fit in `mostBytes`, beginning with `centre` and going outwards. */
export function tracesNear(traces: RunTraces, stages: string[], centre: string, mostBytes: number): KeptTraces {
  const distance = (name: string): number => Math.abs(stages.indexOf(name) - stages.indexOf(centre));
  const chosen = new Set<string>();
  let bytes = 0;
  for (const name of stages.toSorted((one, other) => distance(one) - distance(other))) {
    bytes += stageBytes(traces, name);
    if (bytes > mostBytes) break;
    chosen.add(name);
  }
  const parts = TRACE_ROLES.map((role) => {
    const recordings = new Map(traces[role].recordings.entries().filter(([name]) => chosen.has(name)));
    return [`${role} near ${centre}`, { ...traces[role], recordings }] as const;
  });
  return wholeTraces(Object.fromEntries(parts));
}

interface Keeping {
  /** Whether the candidate's tensors may never be had again: a file that is written over, a runtime that is rebuilt. */
  isCandidateFleeting: boolean;
  /** The most that one copy may take. */
  mostBytes: number;
}

/** A fault is fixed by changing the files, so what shows it is kept. A match shows nothing that is needed later. */
export function tracesToKeep(result: DiagnosisResult, traces: RunTraces, keeping: Keeping): KeptTraces {
  const { isCandidateFleeting, mostBytes } = keeping;
  if (fitWhole(traces, Math.min(SMALL_BYTES, mostBytes))) return wholeTraces(traces);
  if (result.verdict === 'match') return {};

  const wrong = result.stages.find(({ status }) => status === 'diverged')?.name;
  const room = Math.min(mostBytes, Math.max(SMALL_BYTES, stageBytes(traces, wrong ?? '')));
  if (fitWhole(traces, room)) return wholeTraces(traces);
  const evidence = wrong ? tracesNear(traces, recordedStages(result, traces), wrong, room) : {};
  if (!isCandidateFleeting || traceBytes(traces.candidate) > mostBytes) return evidence;
  const ofReference = Object.entries(evidence).filter(([role]) => !isStoredUnder(role, 'candidate'));
  return { ...Object.fromEntries(ofReference), ...wholeTraces({ candidate: traces.candidate }) };
}
