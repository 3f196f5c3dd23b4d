// The plain distance between two recordings of a step, with no replay and no allowance.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { rowOf, rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import { NON_FINITE_ERROR } from '../result.ts';

/** One token's values that two recordings both hold, side by side. */
interface SharedRow {
  token: number;
  actual: Float32Array;
  wanted: Float32Array;
}

export function sharedRows(recording: Recording, other: DenseRecording): SharedRow[] {
  const samplesByToken = Map.groupBy(recording.kind === 'sampled' ? recording.samples : [], ({ token }) => token);
  return recording.rows.flatMap((token, index) => {
    const row = rowOfToken(other, token);
    if (!row) return [];
    if (recording.kind === 'dense') {
      const width = Math.min(recording.width, other.width);
      return [{ token, actual: rowOf(recording, index).subarray(0, width), wanted: row.subarray(0, width) }];
    }
    const samples = (samplesByToken.get(token) ?? []).filter(({ dim }) => dim < other.width);
    const actual = Float32Array.from(samples, ({ value }) => value);
    const wanted = Float32Array.from(samples, ({ dim }) => row[dim]);
    return samples.length > 0 ? [{ token, actual, wanted }] : [];
  });
}

/** |actual - wanted| / |wanted|. A value that is not finite, on either side, gives NON_FINITE_ERROR. */
export function rowDistance({ actual, wanted }: SharedRow): number {
  let errorSquares = 0;
  let sizeSquares = 0;
  for (let dim = 0; dim < wanted.length; dim++) {
    errorSquares += (actual[dim] - wanted[dim]) * (actual[dim] - wanted[dim]);
    sizeSquares += wanted[dim] * wanted[dim];
  }
  const distance = errorSquares === 0 ? 0 : Math.sqrt(errorSquares / sizeSquares);
  return distance < NON_FINITE_ERROR ? distance : NON_FINITE_ERROR;
}

/** The RMS of the shared rows' relative errors. Null where they share none. */
export function distanceBetween(recording: Recording, other: DenseRecording): number | null {
  const distances = sharedRows(recording, other).map(rowDistance);
  if (distances.includes(NON_FINITE_ERROR)) return NON_FINITE_ERROR;
  return distances.length > 0 ? rootMeanSquare(distances) : null;
}
