import { exp } from './vectors';

/** In place, x becomes x * sigmoid(linear * x + cubic * x^3), times the value at `multiplier` unless that is 0. */
export function gateBySigmoid(values: usize, multiplier: usize, count: i32, linear: f32, cubic: f32): void {
  for (let at = 0; at < 4 * count; at += 16) {
    const x = v128.load(values + at);
    let slope = f32x4.splat(-linear);
    // Zero times an infinite x would be NaN.
    if (cubic != 0) slope = f32x4.relaxed_madd(f32x4.mul(f32x4.splat(-cubic), x), x, slope);
    const gated = f32x4.div(x, f32x4.add(f32x4.splat(1), inline.always(exp(f32x4.mul(slope, x)))));
    v128.store(values + at, multiplier ? f32x4.mul(gated, v128.load(multiplier + at)) : gated);
  }
}
