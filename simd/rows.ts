// Steps that take each value, or each row, by itself. All work in place, and in whole vectors.

export function addValues(values: usize, addends: usize, count: i32): void {
  for (let at = 0; at < 4 * count; at += 16) {
    v128.store(values + at, f32x4.add(v128.load(values + at), v128.load(addends + at)));
  }
}

function loadTwo(at: usize): v128 {
  return f64x2.promote_low_f32x4(v128.load64_zero(at));
}

function sumOfSquares(row: usize, width: i32): f64 {
  let first = f64x2.splat(0);
  let second = first;
  for (let at = row; at < row + 4 * width; at += 16) {
    first = f64x2.add(first, f64x2.mul(loadTwo(at), loadTwo(at)));
    second = f64x2.add(second, f64x2.mul(loadTwo(at + 8), loadTwo(at + 8)));
  }
  const both = f64x2.add(first, second);
  return f64x2.extract_lane(both, 0) + f64x2.extract_lane(both, 1);
}

/** RMSNorm of each run of `width` values, a multiple of four. In doubles, where no square overflows. */
export function normalizeRms(values: usize, count: i32, weight: usize, width: i32, offset: f64, epsilon: f64): void {
  const offsets = f64x2.splat(offset);
  for (let row = values; row < values + 4 * count; row += 4 * width) {
    const scale = f64x2.splat(1 / Math.sqrt(sumOfSquares(row, width) / width + epsilon));
    for (let at = 0; at < 4 * width; at += 8) {
      const normalized = f64x2.mul(f64x2.mul(loadTwo(row + at), scale), f64x2.add(loadTwo(weight + at), offsets));
      v128.store64_lane(row + at, f32x4.demote_f64x2_zero(normalized), 0);
    }
  }
}

/** Each f32 becomes the nearest F16, ties to even. */
export function roundToF16(values: usize, count: i32): void {
  for (let at = values; at < values + 4 * count; at += 16) {
    const value = v128.load(at);
    const size = f32x4.abs(value);
    // An f32 has 13 more bits. Beside a number 2^13 times as large they are rounded away. F16's steps end at 2^-24.
    const powerOfTwo = f32x4.pmax(v128.and(value, i32x4.splat(0x7f800000)), f32x4.splat(1.0 / 16384));
    const large = f32x4.mul(powerOfTwo, f32x4.splat(8192));
    const rounded = f32x4.sub(f32x4.add(size, large), large);
    const held = v128.bitselect(f32x4.splat(Infinity), rounded, f32x4.ge(size, f32x4.splat(65520)));
    v128.store(at, v128.or(held, v128.xor(value, size)));
  }
}
