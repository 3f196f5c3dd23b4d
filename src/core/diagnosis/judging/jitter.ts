// Moves values at random, by as much as a rounding would.
import { randomSign, seededRandom } from '../../compute/random.ts';

/** Gives numbers whose RMS is 1. */
export type Signs = () => number;

/** The draws from this one on vary in size as real rounding does, to show how large the noise can be by chance. */
const FIRST_VARYING_DRAW = 2;

/** The same for the same label. In the first draws a fixed size keeps one large value from making the estimate erratic. */
export function signsFor(label: string, draw = 0): Signs {
  const seed = seedOf(label);
  if (draw >= FIRST_VARYING_DRAW) {
    const random = seededRandom(seed);
    return () => Math.sqrt(3) * (2 * random() - 1);
  }
  let count = 0;
  return () => randomSign(seed, ++count);
}

/** For the rows from `firstToken` on, so that each chunk of a sequence has signs of its own. */
export function labelAt(label: string, firstToken: number): string {
  return firstToken === 0 ? label : `${label} from ${firstToken}`;
}

export function seedOf(label: string): number {
  return [...label].reduce((hash, letter) => Math.imul(hash, 31) + letter.charCodeAt(0), 0) | 0;
}

/** Moves each value by `share` of itself, and by `floor`. */
export function jitter(values: Float32Array, share: number, sign: Signs, floor = 0): Float32Array {
  const moved = new Float32Array(values.length);
  for (let index = 0; index < values.length; index++) {
    moved[index] = values[index] + sign() * (Math.abs(values[index]) * share + floor);
  }
  return moved;
}

/** Moves every value in each run of `length` by `size(run)`, or by `share` of itself where that is more. */
export function jitterRuns(
  values: Float32Array,
  length: number,
  size: (run: Float32Array, index: number) => number,
  share: number,
  sign: Signs,
): Float32Array {
  const moved = new Float32Array(values.length);
  for (let start = 0; start < values.length; start += length) {
    const run = values.subarray(start, start + length);
    // An overflow in a run must not take the noise of its other values with it.
    const wanted = size(run, start / length);
    const step = Number.isFinite(wanted) ? wanted : 0;
    for (let at = 0; at < run.length; at++) {
      moved[start + at] = run[at] + sign() * Math.max(step, Math.abs(run[at]) * share);
    }
  }
  return moved;
}
