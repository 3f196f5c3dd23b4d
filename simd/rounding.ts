/** In place, each f32 becomes the nearest F16, ties to even. Works on whole vectors. */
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
