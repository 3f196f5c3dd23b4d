// Sums over short runs of values. They are taken in f32, and again in f64 for a run where that could not be trusted.
import { decode } from './decode';
import { SCRATCH } from './layout';
import { highestLane, sumLanes } from './vectors';

/** A multiple of every type's block. */
export const RUN_VALUES: i32 = 1024;

/** False after NaN, infinity or overflow, and where squares may have underflowed. */
export function isTrusted(sumOfSquares: f32): bool {
  return sumOfSquares > 1e-20 && sumOfSquares < Infinity;
}

/** Five f64 values. All but the first are over the finite values. */
enum Total {
  NonFinite = 0,
  Min = 8,
  Max = 16,
  Sum = 24,
  SumSquares = 32,
}

function mergeTotals(totals: usize, lowest: f64, highest: f64, sum: f64, squares: f64): void {
  store<f64>(totals + Total.Min, min(load<f64>(totals + Total.Min), lowest));
  store<f64>(totals + Total.Max, max(load<f64>(totals + Total.Max), highest));
  store<f64>(totals + Total.Sum, load<f64>(totals + Total.Sum) + sum);
  store<f64>(totals + Total.SumSquares, load<f64>(totals + Total.SumSquares) + squares);
}

function addTotalsOneByOne(values: usize, count: i32, totals: usize): void {
  for (let index = 0; index < count; index++) {
    const value = <f64>load<f32>(values + 4 * index);
    if (isFinite(value)) mergeTotals(totals, value, value, value, value * value);
    else store<f64>(totals + Total.NonFinite, load<f64>(totals + Total.NonFinite) + 1);
  }
}

/** `count` is a multiple of 16. */
function addTotalsOfRun(values: usize, count: i32, totals: usize): void {
  let lowest = f32x4.splat(Infinity);
  let highest = f32x4.splat(-Infinity);
  let sum = f32x4.splat(0);
  // One for each vector, so that a multiply-add need not wait for the one before.
  let squaresA = sum;
  let squaresB = sum;
  let squaresC = sum;
  let squaresD = sum;
  for (let at = values, end = values + 4 * count; at < end; at += 64) {
    const a = v128.load(at);
    const b = v128.load(at, 16);
    const c = v128.load(at, 32);
    const d = v128.load(at, 48);
    lowest = f32x4.pmin(lowest, f32x4.pmin(f32x4.pmin(a, b), f32x4.pmin(c, d)));
    highest = f32x4.pmax(highest, f32x4.pmax(f32x4.pmax(a, b), f32x4.pmax(c, d)));
    sum = f32x4.add(sum, f32x4.add(f32x4.add(a, b), f32x4.add(c, d)));
    squaresA = f32x4.relaxed_madd(a, a, squaresA);
    squaresB = f32x4.relaxed_madd(b, b, squaresB);
    squaresC = f32x4.relaxed_madd(c, c, squaresC);
    squaresD = f32x4.relaxed_madd(d, d, squaresD);
  }
  const sumOfSquares = sumLanes(f32x4.add(f32x4.add(squaresA, squaresB), f32x4.add(squaresC, squaresD)));
  const isAllZeros = sumOfSquares == 0 && !v128.any_true(f32x4.abs(v128.or(lowest, highest)));
  if (isTrusted(sumOfSquares) || isAllZeros) {
    mergeTotals(totals, -highestLane(f32x4.neg(lowest)), highestLane(highest), sumLanes(sum), sumOfSquares);
  } else {
    addTotalsOneByOne(values, count, totals);
  }
}

/** Adds `count` packed values to `totals`. `runBytes` is the packed size of RUN_VALUES. */
export function addTotals(type: i32, source: usize, runBytes: usize, count: i32, totals: usize): void {
  for (; count > 0; count -= RUN_VALUES, source += runBytes) {
    const length = min(count, RUN_VALUES);
    decode(type, source, SCRATCH, length);
    if (length >= 16) addTotalsOfRun(SCRATCH, length & ~15, totals);
    addTotalsOneByOne(SCRATCH + 4 * (length & ~15), length & 15, totals);
  }
}
