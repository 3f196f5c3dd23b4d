// Reading a tensor keeps a runtime from fusing the operations around it, and so can hide a fault of a fused kernel.
import { allFinite, rootMeanSquare } from '../compute/arrays.ts';
import { rowOf } from './rows.ts';

/** Another order of rounding moves the logits of a quantized model by a few percent of their spread. */
const MOST_FROM_ROUNDING = 0.25;

/** Both are [rowCount, vocabulary]. One row may differ by a near tie in a router, so half of them must. */
export function differWhenWatched(alone: Float32Array, watched: Float32Array, rowCount: number): boolean {
  const width = watched.length / rowCount;
  const differing = Array.from({ length: rowCount }, (_, index) => {
    const [plain, seen] = [alone, watched].map((values) => rowOf({ values, width }, index));
    // What the recording itself gets wrong, the diagnosis finds. A masked token has minus infinity.
    const usable = (_: number, at: number): boolean => Number.isFinite(seen[at]);
    const [left, right] = [plain.filter(usable), seen.filter(usable)].map(centred);
    if (!allFinite(left)) return true;
    return rootMeanSquare(left.map((value, at) => value - right[at])) > MOST_FROM_ROUNDING * rootMeanSquare(right);
  });
  return differing.filter(Boolean).length >= rowCount / 2;
}

function centred(row: Float32Array): Float32Array {
  const mean = row.reduce((sum, value) => sum + value, 0) / row.length;
  return row.map((value) => value - mean);
}
