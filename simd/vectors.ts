/** The higher first, which V8 can make one store of: in the other order it must keep both, in case the second traps. */
export function storePair(at: usize, low: v128, high: v128): void {
  v128.store(at, high, 16);
  v128.store(at, low);
}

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

// V8 builds a constant vector anew at each use, in three instructions. From a table it takes one.
const SERIES = memory.data<f32>([1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0]);
const LOG2_E = memory.data<f32>([1.4426950408889634]);
/** Minus ln 2, in two parts so that a whole number times the first is exact. */
const MINUS_LN_2 = memory.data<f32>([-0.693359375, 2.1219444e-4]);
const EXPONENT_BIAS = memory.data<i32>([127]);
const EXP_RANGE = memory.data<f32>([-87, 88, Infinity]);

export function splatEntry(table: usize, index: i32 = 0): v128 {
  return v128.load32_splat(table + 4 * index);
}

/** Within about one unit in the last place. Zero below -87 and infinite above 88, so that it is never subnormal. */
export function exp(x: v128): v128 {
  // e^x = 2^power * e^rest
  const power = f32x4.nearest(f32x4.mul(x, splatEntry(LOG2_E)));
  let rest = f32x4.relaxed_madd(power, splatEntry(MINUS_LN_2, 0), x);
  rest = f32x4.relaxed_madd(power, splatEntry(MINUS_LN_2, 1), rest);
  let series = splatEntry(SERIES, 7);
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 6));
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 5));
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 4));
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 3));
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 2));
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 1));
  series = f32x4.relaxed_madd(series, rest, splatEntry(SERIES, 0));
  const scale = i32x4.shl(i32x4.add(i32x4.relaxed_trunc_f32x4_s(power), splatEntry(EXPONENT_BIAS)), 23);
  const result = v128.andnot(f32x4.mul(series, scale), f32x4.lt(x, splatEntry(EXP_RANGE, 0)));
  return v128.bitselect(splatEntry(EXP_RANGE, 2), result, f32x4.gt(x, splatEntry(EXP_RANGE, 1)));
}
