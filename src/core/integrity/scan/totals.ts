import { decodeValues } from '../../formats/dtypes.ts';

/** The last four are over the finite values. */
export interface ValueTotals {
  nonFinite: number;
  min: number;
  max: number;
  sum: number;
  sumSquares: number;
}

export const NO_VALUES: ValueTotals = { nonFinite: 0, min: Infinity, max: -Infinity, sum: 0, sumSquares: 0 };

/** Every byte of a checked model goes through this, 256 KiB at a time. */
export function totalsOf(dtype: string, bytes: Uint8Array, count: number): ValueTotals {
  let { nonFinite, min, max, sum, sumSquares } = NO_VALUES;
  for (const value of decodeValues(dtype, bytes, count)) {
    if (!Number.isFinite(value)) {
      nonFinite++;
      continue;
    }
    if (value < min) min = value;
    if (value > max) max = value;
    sum += value;
    sumSquares += value * value;
  }
  return { nonFinite, min, max, sum, sumSquares };
}

export function addTotals(one: ValueTotals, other: ValueTotals): ValueTotals {
  return {
    nonFinite: one.nonFinite + other.nonFinite,
    min: Math.min(one.min, other.min),
    max: Math.max(one.max, other.max),
    sum: one.sum + other.sum,
    sumSquares: one.sumSquares + other.sumSquares,
  };
}
