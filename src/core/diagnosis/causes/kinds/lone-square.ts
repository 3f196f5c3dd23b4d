// Reads off an RMSNorm's output which one square its sum miscounts. That scales each row, by an amount that gives the
// square away: with n the normalized value and r the row's scale, n * n / length = |1 - 1 / (r * r)|.
import { dot } from '../../../compute/arrays.ts';
import { readWhole } from '../../../model/weight.ts';
import type { Stage } from '../../../reference/stages.ts';
import { sharedRows } from '../../judging/distance.ts';
import type { Site } from '../../search/hypothesis.ts';

/** How near a column's square must be to what a row lacks. By chance, about one in a hundred is. */
const TOLERANCE = 0.02;
/** Among thousands of columns, one fits a few rows whatever the fault. None fits this many different ones, and most. */
const LEAST_ROWS = 8;
const MOST_TOKENS = 64;

/** Null unless the norm's own output was recorded whole, and finely enough to show one square. */
export async function loneSquare({ stage, recording, expected }: Site, norm: Stage<'norm'>): Promise<number | null> {
  const [weight, bias] = norm.weights;
  if (norm.name !== stage.name || recording.kind !== 'dense' || norm.settings.kind === 'layer' || bias) return null;
  const weights = weight ? await readWhole(weight) : new Float32Array(norm.headDim ?? norm.width).fill(1);
  const { length } = weights;
  const votes = new Uint32Array(length);
  const shares: number[] = [];
  for (const { actual, wanted } of sharedRows(recording, expected).slice(0, MOST_TOKENS)) {
    for (let start = 0; start < wanted.length; start += length) {
      const [given, right] = [actual, wanted].map((row) => row.subarray(start, start + length));
      const share = Math.abs(1 - (dot(right, right) / dot(given, right)) ** 2);
      // A token that recurs gives much the same row, which is no new evidence.
      if (shares.some((other) => Math.abs(other - share) <= 2 * TOLERANCE * share)) continue;
      shares.push(share);
      for (let column = 0; column < length; column++) {
        const normalized = right[column] / (weights[column] + norm.settings.weightOffset);
        if (Math.abs(normalized ** 2 / length - share) < TOLERANCE * share) votes[column]++;
      }
    }
  }
  const most = Math.max(...votes);
  return most >= Math.max(LEAST_ROWS, shares.length / 2) ? votes.indexOf(most) : null;
}
