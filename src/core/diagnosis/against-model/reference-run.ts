import { integers, joinRows, peakOf } from '../../compute/arrays.ts';
import type { Model } from '../../model/model.ts';
import { moduleRunnerOf } from '../../model/modules/module-graph.ts';
import { neededStages } from '../../model/spec.ts';
import { requireRunnable } from '../../runtime/engine.ts';
import { editsValues } from '../../reference/row-pass.ts';
import { slabCache } from '../../reference/slab-cache.ts';
import { allStages, type Stage } from '../../reference/stages.ts';
import type { Task } from '../../task.ts';
import { isBoundary } from '../../trace/boundaries.ts';
import { joinRecordings, keepTokens } from '../../trace/rows.ts';
import { Shelf } from '../../trace/shelf.ts';
import type { DenseRecording, Fingerprint, Fingerprinter, Gap } from '../../trace/trace.ts';
import { distanceOverRows, rowDistance, sharedRows } from '../judging/distance.ts';
import { roundingErrorOf, type NoiseModel } from '../judging/noise.ts';
import type { JudgedStage } from '../judging/walk.ts';
import type { FittedTrace } from './fit-trace.ts';
import { ReferencePass, type ChunkObserver } from './reference-pass.ts';

/** What is left of the reference's own run over the candidate's tokens. */
export interface ReferenceRun {
  /** The logits of the judged rows, and those that are kept of the boundaries and of the candidate's finer steps. */
  recordings: Map<string, DenseRecording>;
  /** Of the other stages that the candidate recorded. */
  dropped: Map<string, Fingerprint>;
  /** By recorded stage: the candidate's distance from this run. */
  totalErrors: Map<string, number>;
  /** The largest magnitude of every step. */
  peaks: Map<string, number>;
  /** The last few rows of every step. */
  tails: Map<string, Float32Array>;
  /** The logits of the judged rows, under the noise that is usual for the candidate's types. */
  noisyLogits: DenseRecording | null;
  setAside: Gap[];
  skipped: string[];
}

interface ReferenceRunOptions {
  /** Where the usual loss is to be measured too. */
  usualNoise: NoiseModel | null;
  keeps(name: string): boolean;
  fingerprintOf: Fingerprinter | undefined;
  /** The first stage that diverges, if any. */
  wrong: JudgedStage | undefined;
}

const TAIL_ROWS = 4;

export async function runReference(
  model: Model,
  fitted: FittedTrace,
  { usualNoise, keeps, fingerprintOf, wrong }: ReferenceRunOptions,
  task: Task,
): Promise<ReferenceRun> {
  const { sequence, recordings } = fitted;
  const tokens = sequence.tokens.slice(0, lengthToRun(model, sequence.tokens.length, wrong));
  const logitRows = sequence.logitRows.filter((row) => row < tokens.length);
  const isCut = tokens.length < sequence.tokens.length;
  requireRunnable(model.spec, tokens, 0);
  const all = allStages(model);
  // In Transformers each stage is a call of its own, so there only those are run that can be compared.
  const isWanted = ({ name, step }: Stage): boolean =>
    step !== null && (!moduleRunnerOf(model.spec) || recordings.has(name) || name === 'logits');
  const pass = new ReferencePass(
    neededStages(all, (stage) => stage === all.at(-1) || isWanted(stage)),
    { tokens, promptTokens: sequence.tokens.length },
    task,
  );

  const [peaks, tails] = [new Map<string, number>(), new Map<string, Float32Array>()];
  const [chunks, distances] = [new Map<string, DenseRecording[]>(), new Map<string, number[]>()];
  const dropped = new Map<string, Fingerprint>();
  const noisyChunks: DenseRecording[] = [];
  const shelf = new Shelf();
  const judged = new Set(logitRows);
  const observe: ChunkObserver = (stage, chunk, noisy) => {
    const { name, step, width } = stage;
    if (!step || !isWanted(stage)) return;
    peaks.set(name, Math.max(peaks.get(name) ?? 0, peakOf(chunk.values)));
    const earlier = chunk.rows.length < TAIL_ROWS ? tails.get(name) : undefined;
    const tail = earlier ? joinRows([earlier, chunk.values]) : chunk.values;
    tails.set(name, tail.slice(-TAIL_ROWS * width));
    const recording = recordings.get(name);
    if (recording) {
      distances.set(name, (distances.get(name) ?? []).concat(sharedRows(recording, chunk).map(rowDistance)));
    }

    const isLogits = name === 'logits';
    if (!isLogits && !(keeps(name) && (recording || isBoundary(step)))) {
      if (recording && fingerprintOf) dropped.set(name, fingerprintOf(chunk, dropped.get(name)));
      return;
    }
    const isKept = (token: number): boolean => !isLogits || judged.has(token);
    // It may be a view of a larger array.
    const kept = keepTokens({ ...chunk, values: chunk.values.slice() }, isKept);
    if (kept?.kind === 'dense') chunks.set(name, [...(chunks.get(name) ?? []), shelf.put(kept)]);
    const keptNoisy = isLogits && noisy && keepTokens({ ...chunk, values: noisy }, isKept);
    if (keptNoisy && keptNoisy.kind === 'dense') noisyChunks.push(shelf.put(keptNoisy));
  };

  const lastRows = integers(Math.max(0, tokens.length - TAIL_ROWS), tokens.length - 1);
  const headRows = [...new Set([...logitRows, ...lastRows])].sort((a, b) => a - b);
  await slabCache().inSinglePass(async () => {
    await pass.runBody(usualNoise, observe);
    await pass.runHead(headRows, usualNoise, observe);
  });

  const kept = new Map([...chunks].map(([name, parts]) => [name, joinRecordings(parts)]));
  const logits = kept.get('logits');
  // Behind an earlier fault, stray rows say nothing.
  const isInQuestion = !isCut && (wrong?.name ?? 'logits') === 'logits';
  const errors = [...distances].filter(([, ofRows]) => ofRows.length > 0);
  return {
    recordings: kept,
    dropped,
    totalErrors: new Map(errors.map(([name, ofRows]) => [name, distanceOverRows(ofRows)])),
    peaks,
    tails,
    noisyLogits: noisyChunks.length > 0 ? joinRecordings(noisyChunks) : null,
    setAside: logits && isInQuestion ? await strayLogits(fitted, logits, pass) : [],
    skipped: isCut
      ? [`The reference's own run, and so each total error, from token ${tokens.length} on, well past the fault.`]
      : [],
  };
}

/** Once a fault is found, the run only shows how far it spreads, and this many tokens from its first show that. */
export const PAST_THE_FAULT = { tokens: 256 };

/** A sequence is cut only where that saves half, and where no token's values depend on a later one. */
function lengthToRun({ spec }: Model, length: number, wrong: JudgedStage | undefined): number {
  const firstWrong = wrong?.judgement?.token ?? length;
  const looksOnlyBack = spec.stages.every((stage) => {
    if (stage.operation === 'attention') return stage.settings.causal && stage.settings.lookahead === 0;
    return stage.operation !== 'module' && stage.operation !== 'pool' && !editsValues(stage);
  });
  const enough = firstWrong + PAST_THE_FAULT.tokens;
  return looksOnlyBack && 2 * enough <= length ? enough : length;
}

/** One correct row can be this many times further from the reference than any of a hundred others. */
const ROW_SPREAD = 4;

/** Rows of logits that are not replayed are held against the reference's own, and must be as near as the rest. */
async function strayLogits(fitted: FittedTrace, wanted: DenseRecording, pass: ReferencePass): Promise<Gap[]> {
  const [earlier, judged] = [fitted.earlierLogits, fitted.recordings.get('logits')];
  if (!earlier || !judged) return [];
  const worstJudged = sharedRows(judged, wanted).reduce((worst, row) => Math.max(worst, rowDistance(row)), 0);
  const most = ROW_SPREAD * worstJudged + roundingErrorOf('f16');
  let stray: number | undefined;
  await pass.runHead(earlier.rows, null, ({ name }, chunk) => {
    if (name === 'logits') stray ??= sharedRows(earlier, chunk).find((row) => rowDistance(row) > most)?.token;
  });
  if (stray === undefined) return [];
  const what = `The logits of token ${stray} are further from the reference's than those of the last tokens, which alone are replayed.`;
  return [{ what, next: `Record a run of only the first ${stray + 1} tokens.` }];
}
