// The plain distance between two recordings of a step, with no replay and no allowance.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { isLazy } from '../../trace/lazy-recording.ts';
import { indexOfToken, rowOf } from '../../trace/rows.ts';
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
    const otherIndex = indexOfToken(other.rows, token);
    if (otherIndex < 0) return [];
    if (recording.kind === 'dense') return [denseRow(token, [recording, index], [other, otherIndex])];
    const row = rowOf(other, otherIndex);
    const samples = (samplesByToken.get(token) ?? []).filter(({ dim }) => dim < other.width);
    const actual = Float32Array.from(samples, ({ value }) => value);
    const wanted = Float32Array.from(samples, ({ dim }) => row[dim]);
    return samples.length > 0 ? [{ token, actual, wanted }] : [];
  });
}

type RowOf = [recording: DenseRecording, index: number];

/** A row that is in a file is read each time it is named, so that a list of them all takes no room. */
function denseRow(token: number, own: RowOf, other: RowOf): SharedRow {
  const width = Math.min(own[0].width, other[0].width);
  const read = (row: RowOf): Float32Array => rowOf(...row).subarray(0, width);
  if (!isLazy(own[0]) && !isLazy(other[0])) return { token, actual: read(own), wanted: read(other) };
  return {
    token,
    get actual() {
      return read(own);
    },
    get wanted() {
      return read(other);
    },
  };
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
  return distances.length > 0 ? distanceOverRows(distances) : null;
}

export function distanceOverRows(distances: number[]): number {
  return distances.includes(NON_FINITE_ERROR) ? NON_FINITE_ERROR : rootMeanSquare(distances);
}
