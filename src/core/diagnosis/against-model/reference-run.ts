import { peakOf } from '../../compute/arrays.ts';
import type { Model } from '../../model/model.ts';
import { moduleRunnerOf } from '../../model/modules/module-graph.ts';
import { createCpuEngine } from '../../reference/cpu-engine.ts';
import type { Task } from '../../task.ts';
import { isBoundary, parseStepName } from '../../trace/boundaries.ts';
import { keepTokens } from '../../trace/rows.ts';
import { denseRecording, type DenseRecording, type Gap, type Recording } from '../../trace/trace.ts';
import { rowDistance, sharedRows } from '../ladder/distance.ts';
import { roundingOf } from '../ladder/noise.ts';
import type { FittedTrace } from './fit-trace.ts';

/** The reference's own run over the candidate's tokens. */
export interface ReferenceRun {
  /** Every boundary, and the finer steps that were asked for. */
  recordings: Map<string, DenseRecording>;
  /** The largest magnitude of every step. */
  peaks: Map<string, number>;
  /** The last few rows of every step. */
  tails: Map<string, Float32Array>;
  setAside: Gap[];
}

const TAIL_ROWS = 4;

/** `allLogits` are the candidate's, with the rows that are too many to replay. */
export async function runReference(
  model: Model,
  { sequence: { tokens, logitRows }, recordings }: FittedTrace,
  allLogits: Recording | undefined,
  task: Task,
): Promise<ReferenceRun> {
  const run: ReferenceRun = { recordings: new Map(), peaks: new Map(), tails: new Map(), setAside: [] };
  function record(name: string, values: Float32Array, width: number): void {
    run.peaks.set(name, peakOf(values));
    run.tails.set(name, values.slice(-TAIL_ROWS * width));
    const step = parseStepName(name)?.step;
    if (name === 'logits' && allLogits) {
      run.setAside = strayLogits(allLogits, denseRecording(values, width), logitRows[0]);
    }
    if (!recordings.has(name) && !(step && isBoundary(step))) return;
    const kept = keepTokens(denseRecording(values, width), (token) => name !== 'logits' || logitRows.includes(token));
    if (kept?.kind === 'dense') run.recordings.set(name, kept);
  }
  // In Transformers each stage is a call of its own, so there only those are run that can be compared.
  const wants = (name: string): boolean => !moduleRunnerOf(model.spec) || recordings.has(name) || name === 'logits';
  await createCpuEngine(model, task).forward(tokens, 'prefill', { wants, record });
  return run;
}

/** One correct row can be this many times further from the reference than any of a hundred others. */
const ROW_SPREAD = 4;

/** Rows of logits that are not replayed are held against the reference's own, and must be as near as the rest. */
function strayLogits(candidate: Recording, reference: DenseRecording, firstJudged: number): Gap[] {
  if (candidate.rows[0] >= firstJudged) return [];
  const rows = sharedRows(candidate, reference).map((row) => ({ token: row.token, distance: rowDistance(row) }));
  const worstJudged = rows.reduce(
    (worst, row) => (row.token >= firstJudged ? Math.max(worst, row.distance) : worst),
    0,
  );
  const stray = rows.find(({ distance }) => distance > ROW_SPREAD * worstJudged + roundingOf('f16'));
  if (!stray) return [];
  const what = `The logits of token ${stray.token} are further from the reference's than those of the last tokens, which alone are replayed.`;
  return [{ what, next: `Record a run of only the first ${stray.token + 1} tokens.` }];
}
