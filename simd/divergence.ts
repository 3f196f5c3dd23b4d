import { exp, sumLanes } from './vectors';

/** Sums in F32 run over no more than this many values. */
const RUN_BYTES = 4 * 64;

/**
 * For `count` logits of each side, less that side's peak, adds to three f64 at `totals`: the odds of `right`, the odds
 * of `actual`, and the difference of the logits weighted by the odds of `right`. It overwrites four values past the end.
 */
export function addDivergence(
  right: usize,
  actual: usize,
  count: i32,
  rightPeak: f32,
  actualPeak: f32,
  totals: usize,
): void {
  const end = 4 * count;
  v128.store(right + end, f32x4.splat(-Infinity));
  v128.store(actual + end, f32x4.splat(-Infinity));
  for (let start = 0; start < end; start += RUN_BYTES) {
    let rightTotal = f32x4.splat(0);
    let actualTotal = f32x4.splat(0);
    let weightedGap = f32x4.splat(0);
    for (let at = start; at < min(start + RUN_BYTES, end); at += 16) {
      const wanted = f32x4.sub(v128.load(right + at), f32x4.splat(rightPeak));
      const found = f32x4.sub(v128.load(actual + at), f32x4.splat(actualPeak));
      const odds = inline.always(exp(wanted));
      rightTotal = f32x4.add(rightTotal, odds);
      actualTotal = f32x4.add(actualTotal, inline.always(exp(found)));
      // A token that cannot be chosen adds nothing, though its gap may be NaN.
      const gap = v128.andnot(f32x4.sub(wanted, found), f32x4.eq(odds, f32x4.splat(0)));
      weightedGap = f32x4.relaxed_madd(odds, gap, weightedGap);
    }
    store<f64>(totals, load<f64>(totals) + sumLanes(rightTotal));
    store<f64>(totals, load<f64>(totals, 8) + sumLanes(actualTotal), 8);
    store<f64>(totals, load<f64>(totals, 16) + sumLanes(weightedGap), 16);
  }
}
