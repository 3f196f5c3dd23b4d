import type { ValueTotals } from '../../formats/scan-values.ts';
import type { TensorStatistics } from '../check-result.ts';

const BINS = 24;
/** This share of the sample, or a few values of a small one, is too large to be typical. */
const EXTREME_SHARE = 0.01;
const FEW_VALUES = 8;

/** `count` is the number of the tensor's values, without the padding of its rows. */
export function statisticsOf(totals: ValueTotals, sample: Float32Array, count: number): TensorStatistics | null {
  const { min, max, sum, sumSquares, nonFinite } = totals;
  if (min > max) return null;
  const finite = nonFinite > 0 ? sample.filter(Number.isFinite) : sample;
  const { nonZero, typical, largestOrdinary } = ordinarySizes(finite);
  const reach = 1.25 * largestOrdinary;
  const finiteCount = Math.max(1, count - nonFinite);
  return {
    min,
    max,
    mean: sum / finiteCount,
    rms: Math.sqrt(sumSquares / finiteCount),
    nonFinite,
    typical,
    zeros: finite.length > 0 ? 1 - nonZero / finite.length : 0,
    histogram: histogram(finite, Math.max(min, -reach), Math.min(max, reach)),
  };
}

/** Of the magnitudes that are neither zero nor extreme: their RMS, and the largest. */
function ordinarySizes(values: Float32Array): { nonZero: number; typical: number; largestOrdinary: number } {
  let nonZero = 0;
  for (let index = 0; index < values.length; index++) if (values[index] !== 0) nonZero++;
  const extremeCount = Math.floor(Math.max(nonZero * EXTREME_SHARE, Math.min(FEW_VALUES, nonZero / 4)));
  // Those so far, in ascending order. A size that they pass over or push out is ordinary, so nothing else is sorted.
  const extremes = new Float32Array(extremeCount);
  let squares = 0;
  let largestOrdinary = 0;
  for (let index = 0; index < values.length; index++) {
    const size = Math.abs(values[index]);
    const ordinary = extremeCount > 0 && size > extremes[0] ? replaceLeast(extremes, size) : size;
    squares += ordinary * ordinary;
    if (ordinary > largestOrdinary) largestOrdinary = ordinary;
  }
  return { nonZero, typical: Math.sqrt(squares / (nonZero - extremeCount || 1)), largestOrdinary };
}

/** Keeps the order, and returns the value that made room. */
function replaceLeast(ascending: Float32Array, value: number): number {
  const least = ascending[0];
  let at = 0;
  for (; at + 1 < ascending.length && ascending[at + 1] < value; at++) ascending[at] = ascending[at + 1];
  ascending[at] = value;
  return least;
}

function histogram(values: Float32Array, from: number, to: number): TensorStatistics['histogram'] {
  const counts = new Array<number>(BINS).fill(0);
  if (!(to > from)) return { from, to, counts: counts.with(BINS / 2, values.length) };
  const binsPerUnit = BINS / (to - from);
  for (let index = 0; index < values.length; index++) {
    const place = (values[index] - from) * binsPerUnit;
    if (place >= BINS) counts[BINS - 1]++;
    else counts[place > 0 ? Math.trunc(place) : 0]++;
  }
  return { from, to, counts };
}
