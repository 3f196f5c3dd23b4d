// Reading a tensor keeps a runtime from fusing the operations around it, and so can hide a fault of a fused kernel.
import { allFinite, centred, rootMeanSquare } from '../compute/arrays.ts';
import { decodeValues } from '../formats/dtypes.ts';
import { rowOf } from '../trace/rows.ts';
import type { Trace } from '../trace/trace.ts';

/** As a share of the output's spread. Rounded activations carry a last digit's change further. */
const MOST_FROM_ROUNDING = { plain: 0.05, quantized: 0.25 };

/**
 * Each run is the F32 bytes of its output for the prompt's last token, and for every later one. One row may differ by a
 * near tie in a router, so half of them must.
 */
export function differWhenWatched(runs: Uint8Array[], { tokens, metadata }: Trace, isQuantized: boolean): boolean {
  const [alone, watched] = runs.map((bytes) => decodeValues('F32', bytes, bytes.length / 4));
  const rowCount = (tokens?.length ?? 0) - (metadata.promptTokens ?? 0) + 1;
  const width = watched.length / rowCount;
  const most = MOST_FROM_ROUNDING[isQuantized ? 'quantized' : 'plain'];
  const differing = Array.from({ length: rowCount }, (_, index) => {
    const [plain, seen] = [alone, watched].map((values) => rowOf({ values, width }, index));
    // What the recording itself gets wrong, the diagnosis finds. A masked token has minus infinity.
    const usable = (_: number, at: number): boolean => Number.isFinite(seen[at]);
    const [left, right] = [plain.filter(usable), seen.filter(usable)].map(centred);
    if (!allFinite(left)) return true;
    return rootMeanSquare(left.map((value, at) => value - right[at])) > most * rootMeanSquare(right);
  });
  return differing.filter(Boolean).length >= rowCount / 2;
}
