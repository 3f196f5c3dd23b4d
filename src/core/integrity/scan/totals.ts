import type { ValueTotals } from '../../formats/scan-values.ts';

export const NO_VALUES: ValueTotals = { nonFinite: 0, min: Infinity, max: -Infinity, sum: 0, sumSquares: 0 };

export function addTotals(one: ValueTotals, other: ValueTotals): ValueTotals {
  return {
    nonFinite: one.nonFinite + other.nonFinite,
    min: Math.min(one.min, other.min),
    max: Math.max(one.max, other.max),
    sum: one.sum + other.sum,
    sumSquares: one.sumSquares + other.sumSquares,
  };
}
