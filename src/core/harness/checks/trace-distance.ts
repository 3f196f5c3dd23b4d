import { place, relativeError } from '../../diagnosis/labels.ts';
import { NON_FINITE_ERROR, type Divergence } from '../../diagnosis/result.ts';
import { stepsInTraces } from '../../diagnosis/two-traces/trace-steps.ts';
import { boundaryOf, isBoundary } from '../../trace/boundaries.ts';
import type { DenseRecording, Trace } from '../../trace/trace.ts';

/**
 * How far a row of one whole run may be from another's, relative to its size. Rounding adds up over every layer, so
 * these are far looser than a single stage's tolerance, which is what the CPU reference holds each run to.
 */
const RUN_TOLERANCE = { f32: 1e-3, f16: 0.1 };

/** Two of our own runs at one boundary. `error` is the worst row's, and `token` the first row past `allowance`. */
interface BoundaryDistance extends Divergence {
  name: string;
}

/** In execution order, over the tokens that both runs were fed. */
export function boundaryDistances(first: Trace, second: Trace): BoundaryDistance[] {
  const isHalf = [first, second].some(({ metadata }) => [metadata.precision, metadata.kvPrecision].includes('f16'));
  const allowance = RUN_TOLERANCE[isHalf ? 'f16' : 'f32'];
  const rows = sharedPrefix(first.tokens ?? [], second.tokens ?? []);
  return stepsInTraces([first]).flatMap(({ name, step, layer }) => {
    const [a, b] = [first, second].map((trace) => trace.recordings.get(name));
    if (a?.kind !== 'dense' || b?.kind !== 'dense' || !isBoundary(step)) return [];
    const errors = Array.from({ length: rows }, (_, row) => distanceBetweenRuns(a, b, row));
    const error = errors.reduce((worst, each) => Math.max(worst, each), 0);
    const token = errors.findIndex((each) => each > allowance || (error <= allowance && each === error));
    return [{ name, boundary: boundaryOf(step), layer, token, error, allowance }];
  });
}

/** How many tokens two sequences share at their start. */
export function sharedPrefix(first: readonly number[], second: readonly number[]): number {
  const index = first.findIndex((token, at) => token !== second[at]);
  return index < 0 ? first.length : index;
}

/** "q_post_rope in layer 1, token 3" */
export function describePlace(divergence: Divergence): string {
  return place(divergence) + (divergence.token === null ? '' : `, token ${divergence.token}`);
}

export function describeExcess({ error, allowance }: Divergence): string {
  return `error ${relativeError(error)}, tolerance ${relativeError(allowance)}`;
}

/**
 * At one row. Neither run is the right one, so unlike a stage's error this is the same both ways round, and a value
 * that is finite in neither run is no difference between them.
 */
function distanceBetweenRuns(first: DenseRecording, second: DenseRecording, row: number): number {
  let errorSquares = 0;
  let sizeSquares = 0;
  for (let index = row * first.width; index < (row + 1) * first.width; index++) {
    const [a, b] = [first.values[index], second.values[index]];
    if (Number.isFinite(a) !== Number.isFinite(b)) return NON_FINITE_ERROR;
    if (!Number.isFinite(a)) continue;
    errorSquares += (a - b) ** 2;
    sizeSquares += Math.max(a * a, b * b);
  }
  return errorSquares === 0 ? 0 : Math.sqrt(errorSquares / sizeSquares);
}
