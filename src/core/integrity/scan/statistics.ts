import { packValues, totalsOf, type ValueTotals } from '../../formats/scan-values.ts';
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
  const sizes = sortedSizes(finite);
  const extreme = Math.max(sizes.length * EXTREME_SHARE, Math.min(FEW_VALUES, sizes.length / 4));
  const ordinary = sizes.subarray(0, sizes.length - Math.floor(extreme));
  const typical = Math.sqrt(
    totalsOf('F32', packValues(ordinary).bytes, ordinary.length).sumSquares / (ordinary.length || 1),
  );
  const reach = 1.25 * (ordinary.at(-1) ?? 0);
  const finiteCount = Math.max(1, count - nonFinite);
  return {
    min,
    max,
    mean: sum / finiteCount,
    rms: Math.sqrt(sumSquares / finiteCount),
    nonFinite,
    typical,
    zeros: finite.length > 0 ? 1 - sizes.length / finite.length : 0,
    histogram: histogram(finite, Math.max(min, -reach), Math.min(max, reach)),
  };
}

/** The magnitudes that are not zero, in ascending order. Their bits sort as they do, and several times faster. */
function sortedSizes(values: Float32Array): Float32Array {
  const bits = new Uint32Array(values.buffer, values.byteOffset, values.length);
  const sizes = new Uint32Array(bits.length);
  let count = 0;
  for (let index = 0; index < bits.length; index++) {
    sizes[count] = bits[index] & 0x7fffffff;
    if (sizes[count] !== 0) count++;
  }
  sizes.subarray(0, count).sort();
  return new Float32Array(sizes.buffer, 0, count);
}

function histogram(values: Float32Array, from: number, to: number): TensorStatistics['histogram'] {
  const counts = new Array<number>(BINS).fill(0);
  for (let index = 0; index < values.length; index++) {
    const bin = to > from ? Math.floor((BINS * (values[index] - from)) / (to - from)) : BINS / 2;
    counts[Math.max(0, Math.min(BINS - 1, bin))]++;
  }
  return { from, to, counts };
}
