// Whether one side was made from the other at all. Names, sizes and settings cannot tell: a converter may get any of
// them wrong, and two models may share them all. The values can.
import { centred, dot, energyOf, upperMedian } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import { canDecode, isQuantized } from '../../formats/dtypes.ts';
import type { Weight, Weights } from '../../model/weight.ts';
import { percent } from '../../wording.ts';
import type { WeightError } from './compare-matrix.ts';
import { sampleRows } from './sample-rows.ts';

export interface Names {
  candidate: string;
  source: string;
}

/** `garbled`: no trained weight has such values, so something has gone wrong with it. */
type Kinship = 'copied' | 'related' | 'unrelated' | 'garbled';

/** Fewer could all be damaged. */
const FEWEST_WEIGHTS = 4;
const SAMPLED_ROWS = 8;
/** Two bits a value keep a correlation of 0.92. */
const RELATED = 0.85;
/** Two models that began from the same random values keep a few matrices that alike. Norms alone are over a fifth. */
const RELATED_SHARE = 0.15;
/** A copy is this near, for its size. The norms of two models may have a shape in common, so a vector must be one. */
const COPIED = 0.01;
/** Trained weights of one shape are within this factor of each other in size. */
const PLAUSIBLE_RATIO = 20;
/** A writer that pads wrongly moves every tensor by a few values. */
const LONGEST_SHIFT = 32;
/** Fine-tuning moves a norm by less than this. One that was never loaded is further off. */
const TUNED_VECTOR = 0.05;

/** Stops as soon as they are shown to be related. */
export async function refuseUnrelated(found: Weights, expected: Weights, names: Names): Promise<void> {
  const counts = { copied: 0, related: 0, unrelated: 0, garbled: 0 };
  const shared = [...expected.keys()].filter((name) => found.has(name)).length;
  let otherShape: string | null = null;
  for (const [name, source] of expected) {
    const candidate = found.get(name);
    if (!candidate) continue;
    if (candidate.columns !== source.columns) {
      const [own, other] = [candidate, source].map(({ rows, columns }) => `${rows} x ${columns}`);
      otherShape ??= `${candidate.stored.name} is ${own}, against ${other}`;
      counts[candidate.columns === source.rows && candidate.rows === source.columns ? 'garbled' : 'unrelated']++;
    } else if (canDecode(candidate.stored.dtype) && canDecode(source.stored.dtype)) {
      counts[await kinshipOf(candidate, source)]++;
      if (counts.copied > 0 || counts.related >= RELATED_SHARE * shared) return;
    }
  }
  if (counts.unrelated < Math.max(FEWEST_WEIGHTS, 2 * counts.garbled, shared / 2)) return;
  throw differentModels(names, `their weights are unrelated${otherShape ? `, and ${otherShape}` : ''}`);
}

export async function kinshipOf(candidate: Weight, source: Weight): Promise<Kinship> {
  const sample = await sampleRows(candidate, source, SAMPLED_ROWS);
  // Values that were lost to zeros say nothing of where the rest came from.
  const [found, expected] = [sample.found, sample.expected].map((values) =>
    values.filter((_, at) => sample.found[at] !== 0),
  );
  const isVector = source.rows === 1;
  const [one, other] = [found, expected].map(centred);
  const correlation = dot(one, other) / Math.sqrt(energyOf(one) * energyOf(other));
  const distance = energyOf(one.map((value, index) => value - other[index]));
  const isCopy = distance <= COPIED ** 2 * Math.max(energyOf(found), energyOf(expected));
  if (correlation > RELATED && isCopy) return isVector ? 'related' : 'copied';
  if (correlation > RELATED && !isVector) return 'related';
  if (isVector && isShifted(sample.found, sample.expected)) return 'related';
  const ratio = Math.sqrt(energyOf(found) / energyOf(expected));
  return isVector || (ratio < PLAUSIBLE_RATIO && ratio > 1 / PLAUSIBLE_RATIO) ? 'unrelated' : 'garbled';
}

function isShifted(found: Float32Array, expected: Float32Array): boolean {
  const middle = expected.subarray(LONGEST_SHIFT, -LONGEST_SHIFT);
  if (new Set(middle).size < 8) return false;
  for (let first = 0; first <= 2 * LONGEST_SHIFT; first++) {
    if (middle.every((value, index) => value === found[first + index])) return true;
  }
  return false;
}

/**
 * A fine-tune is related to its base, and is still another model. A block type may hide what training did to the
 * matrices, and a faulty quantizer may mimic it, so there the norms decide.
 */
export function refuseRetrained(weights: WeightError[], expected: Weights, names: Names): void {
  const { vector = [], matrix = [] } = Object.groupBy(weights, ({ name }) =>
    expected.get(name)?.rows === 1 ? 'vector' : 'matrix',
  );
  const isMost = (part: WeightError[], whole: WeightError[]): boolean =>
    part.length >= Math.max(FEWEST_WEIGHTS, whole.length / 2);
  const matrices = matrix.filter(({ change }) => change === 'retrained');
  const vectors = vector.filter(({ change, error }) => change === 'retrained' && error < TUNED_VECTOR);
  const isBlockStored = isMost(
    matrix.filter(({ storage }) => isQuantized(storage)),
    matrix,
  );
  const isRetrained = isBlockStored
    ? isMost(vectors, vector) || (vectors.length > 0 && isMost(matrices, matrix))
    : isMost(matrices, matrix);
  if (!isRetrained) return;
  const moved = [...vectors, ...matrices];
  const typical = percent(upperMedian(moved.map(({ error }) => error)));
  throw differentModels(
    names,
    `${moved.length} of ${weights.length} weights differ throughout, by about ${typical}, as after fine-tuning. ` +
      'If GPTQ has moved them, give its packed files and not a dequantized copy',
  );
}

export function differentModels({ candidate, source }: Names, evidence: string): FaultlineError {
  const remedy = `Compare ${candidate} with the model and revision that it was made from.`;
  return new FaultlineError(
    'different-model',
    `${candidate} and ${source} are different models: ${evidence}. ${remedy}`,
  );
}
