import type { Model } from '../../model/model.ts';
import { createCpuEngine } from '../../reference/cpu-engine.ts';
import type { Task } from '../../task.ts';
import { isBoundary, parseStepName } from '../../trace/boundaries.ts';
import { denseRecording, type DenseRecording } from '../../trace/trace.ts';
import { peakOf } from '../arrays.ts';
import type { Sequence } from '../ladder/replay.ts';
import { keepTokens } from '../ladder/rows.ts';

/** The reference's own run over the candidate's tokens. */
export interface ReferenceRun {
  /** Every boundary, and the finer steps that were asked for. */
  recordings: Map<string, DenseRecording>;
  /** The largest magnitude of every step. */
  peaks: Map<string, number>;
  /** The last few rows of every step. */
  tails: Map<string, Float32Array>;
}

const TAIL_ROWS = 4;

export async function runReference(
  model: Model,
  { tokens, logitRows }: Sequence,
  alsoKeep: (name: string) => boolean,
  task: Task,
): Promise<ReferenceRun> {
  const run: ReferenceRun = { recordings: new Map(), peaks: new Map(), tails: new Map() };
  function record(name: string, values: Float32Array, width: number): void {
    run.peaks.set(name, peakOf(values));
    run.tails.set(name, values.slice(-TAIL_ROWS * width));
    const step = parseStepName(name)?.step;
    if (!alsoKeep(name) && !(step && isBoundary(step))) return;
    const kept = keepTokens(denseRecording(values, width), (token) => name !== 'logits' || logitRows.includes(token));
    if (kept?.kind === 'dense') run.recordings.set(name, kept);
  }
  await createCpuEngine(model, task).forward(tokens, 'prefill', { wants: () => true, record });
  return run;
}
