export function sumLanes(values: v128): f32 {
  const pairs = f32x4.add(values, f32x4.shuffle(values, values, 2, 3, 0, 1));
  return f32x4.extract_lane(pairs, 0) + f32x4.extract_lane(pairs, 1);
}

export function highestLane(values: v128): f32 {
  const pairs = f32x4.pmax(values, f32x4.shuffle(values, values, 2, 3, 0, 1));
  return max(f32x4.extract_lane(pairs, 0), f32x4.extract_lane(pairs, 1));
}

/** Lane i is the sum of the lanes of argument i. */
export function sumEach(a: v128, b: v128, c: v128, d: v128): v128 {
  const ab = f32x4.add(f32x4.shuffle(a, b, 0, 4, 1, 5), f32x4.shuffle(a, b, 2, 6, 3, 7));
  const cd = f32x4.add(f32x4.shuffle(c, d, 0, 4, 1, 5), f32x4.shuffle(c, d, 2, 6, 3, 7));
  return f32x4.add(i64x2.shuffle(ab, cd, 0, 2), i64x2.shuffle(ab, cd, 1, 3));
}

/** Within about one unit in the last place. Zero below -87 and infinite above 88, so that it is never subnormal. */
export function exp(x: v128): v128 {
  // e^x = 2^power * e^rest, with ln 2 taken in two parts so that the first product is exact.
  const power = f32x4.nearest(f32x4.mul(x, f32x4.splat(<f32>Math.LOG2E)));
  let rest = f32x4.relaxed_madd(power, f32x4.splat(-0.693359375), x);
  rest = f32x4.relaxed_madd(power, f32x4.splat(2.1219444e-4), rest);
  let series = f32x4.splat(1.0 / 5040.0);
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(1.0 / 720.0));
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(1.0 / 120.0));
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(1.0 / 24.0));
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(1.0 / 6.0));
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(0.5));
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(1));
  series = f32x4.relaxed_madd(series, rest, f32x4.splat(1));
  const scale = i32x4.shl(i32x4.add(i32x4.relaxed_trunc_f32x4_s(power), i32x4.splat(127)), 23);
  const result = v128.andnot(f32x4.mul(series, scale), f32x4.lt(x, f32x4.splat(-87)));
  return v128.bitselect(f32x4.splat(Infinity), result, f32x4.gt(x, f32x4.splat(88)));
}
