import { rootMeanSquare } from '../../compute/arrays.ts';
import { F16_MAX } from '../../compute/floats.ts';
import { isQuantized } from '../../formats/dtypes.ts';
import { HEAD } from '../../model/graph/head.ts';
import type { Model } from '../../model/model.ts';
import { allStages } from '../../reference/stages.ts';
import { argmax } from '../../runtime/sampling.ts';
import { advance, type Task } from '../../task.ts';
import { rowOf, rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import type { Headroom, Quality } from '../result.ts';
import { klDivergence } from './kl-divergence.ts';
import type { ReferenceRun } from './reference-run.ts';

const COSTLIEST = 8;
/** One bit fewer costs four times as much. */
const MOST_OVER_USUAL = 3;
/** One row's divergence may be this many times another's. */
const ROW_SPREAD = 5;
/** In nats: less than anyone would notice. */
const NO_LOSS = 0.002;
/** Another prompt can easily give values this many times larger. */
const LEAST_HEADROOM = 4;

export function f16Headroom(peaks: ReadonlyMap<string, number>): Headroom[] {
  const near = [...peaks].filter(([, peak]) => peak * LEAST_HEADROOM > F16_MAX);
  return near.map(([name, peak]) => ({ name, peak: Math.min(peak, Number.MAX_VALUE), ratio: F16_MAX / peak }));
}

/** `quantized` is the reference with the candidate's weights; null where those are not at hand. */
export async function measureQuality(
  logits: DenseRecording,
  reference: ReferenceRun,
  quantized: Model | null,
  task: Task,
): Promise<Quality> {
  const divergences: number[] = [];
  let agreeing = 0;
  for (const [index, token] of logits.rows.entries()) {
    const wanted = rowOfToken(reference.recordings.get('logits') as DenseRecording, token) as Float32Array;
    const width = Math.min(wanted.length, logits.width);
    const [right, actual] = [wanted.subarray(0, width), rowOf(logits, index).subarray(0, width)];
    divergences.push(klDivergence(right, actual));
    agreeing += Number(argmax(right) === argmax(actual));
  }
  const rows = divergences.length;
  return {
    klDivergence: { mean: divergences.reduce((sum, value) => sum + value) / rows, max: Math.max(...divergences) },
    topTokenAgreement: agreeing / rows,
    rows,
    costliestTensors: quantized ? await costliestTensors(quantized, reference, task) : [],
  };
}

/** `noisy` are the reference's logits for the same rows, under the noise that is usual for the candidate's types. */
export function judgeLoss(
  { klDivergence: { mean } }: Quality,
  noisy: DenseRecording,
  reference: ReferenceRun,
): Quality['usual'] {
  const logits = reference.recordings.get('logits') as DenseRecording;
  const { rows } = noisy;
  const divergences = rows.map((token, index) =>
    klDivergence(rowOfToken(logits, token) as Float32Array, rowOf(noisy, index)),
  );
  const usual = divergences.reduce((sum, value) => sum + value) / rows.length;
  const ofChance = 1 + ROW_SPREAD / Math.sqrt(rows.length);
  return { klDivergence: usual, isUsual: mean <= MOST_OVER_USUAL * ofChance * usual + NO_LOSS };
}

/** Runs each quantized matrix on the last rows of the reference's input to it, and compares the outputs. */
async function costliestTensors(
  model: Model,
  { tails }: ReferenceRun,
  task: Task,
): Promise<Quality['costliestTensors']> {
  const costs: Quality['costliestTensors'] = [];
  const products = allStages(model).filter(
    ({ operation, weights }) => operation === 'linear' && isQuantized(weights[0].stored.dtype),
  );
  for (const [done, stage] of products.entries()) {
    advance(task, { label: 'Measuring the quantization', done, total: products.length });
    // Scaled or soft-capped logits are not the head's own output.
    if (stage.name === HEAD && model.spec.stages.at(-1)?.operation !== 'copy') continue;
    const [input, wanted] = [tails.get(stage.inputs[0]), tails.get(stage.name === HEAD ? 'logits' : stage.name)];
    // Some blocks have products that are no steps, and the reference keeps nothing of those.
    if (!input || !wanted) continue;
    const actual = await stage.run([input], { tokens: [], firstToken: 0 });
    const error = rootMeanSquare(actual.map((value, index) => value - wanted[index])) / rootMeanSquare(wanted);
    const [{ name, stored }] = stage.weights;
    if (error > 0) costs.push({ name, tensor: stored.name, storage: stored.dtype, error });
  }
  return costs.sort((a, b) => b.error - a.error).slice(0, COSTLIEST);
}
