// Each decoder writes whole groups of 16 values, so it may read and write up to 15 values past `count`.

/** Four F16s, each in the top half of its lane. Avoids subnormal arithmetic, which some processors do slowly. */
function widenAnyF16(halves: v128): v128 {
  const sign = v128.and(halves, i32x4.splat(0x80000000));
  const magnitude = i32x4.shr_u(v128.xor(halves, sign), 3);
  const bias = i32x4.splat(112 << 23);
  const isInfiniteOrNan = i32x4.gt_s(magnitude, i32x4.splat((31 << 23) - 1));
  const normal = i32x4.add(i32x4.add(magnitude, bias), v128.and(isInfiniteOrNan, bias));
  const smallestNormal = i32x4.splat(113 << 23);
  const subnormal = f32x4.sub(i32x4.add(magnitude, smallestNormal), smallestNormal);
  const isSubnormal = i32x4.lt_s(magnitude, i32x4.splat(1 << 23));
  return v128.or(sign, v128.bitselect(subnormal, normal, isSubnormal));
}

function joinFirstFour(low: v128, high: v128): v128 {
  return v128.shuffle<u16>(low, high, 0, 8, 1, 9, 2, 10, 3, 11);
}

function joinLastFour(low: v128, high: v128): v128 {
  return v128.shuffle<u16>(low, high, 4, 12, 5, 13, 6, 14, 7, 15);
}

export function readF16(at: usize): f32 {
  const bits = <u32>load<u16>(at);
  if ((bits + 0x0400) & 0x7800) {
    return reinterpret<f32>(((bits & 0x8000) << 16) | (((bits & 0x7fff) << 13) + (112 << 23)));
  }
  return f32x4.extract_lane(inline.always(widenAnyF16(i32x4.splat(bits << 16))), 0);
}

function storeAnyF16(halves: v128, target: usize): void {
  v128.store(target, inline.always(widenAnyF16(joinFirstFour(i16x8.splat(0), halves))));
  v128.store(target, inline.always(widenAnyF16(joinLastFour(i16x8.splat(0), halves))), 16);
}

function storeNormalF16(halves: v128, kept: v128, bias: v128, target: usize): void {
  const high = i16x8.add(v128.and(i16x8.shr_s(halves, 3), kept), bias);
  const low = i16x8.shl(halves, 13);
  v128.store(target, joinFirstFour(low, high));
  v128.store(target, joinLastFour(low, high), 16);
}

/** In a table, so that V8 keeps them in registers and does not build them anew at each use. */
const F16_MASKS = memory.data<u16>([0x0400, 0x7800, 0x8fff, 112 << 7]);

export function decodeF16(source: usize, target: usize, count: i32): void {
  const exponentOne = v128.load16_splat(F16_MASKS);
  const exponentTop = v128.load16_splat(F16_MASKS, 2);
  const kept = v128.load16_splat(F16_MASKS, 4);
  const bias = v128.load16_splat(F16_MASKS, 6);
  for (const end = source + 2 * count; source < end; source += 32, target += 64) {
    const first = v128.load(source);
    const second = v128.load(source, 16);
    // Adding one to the exponent leaves its top four bits clear only for zero, subnormals, infinity and NaN.
    const firstTops = v128.and(i16x8.add(first, exponentOne), exponentTop);
    const secondTops = v128.and(i16x8.add(second, exponentOne), exponentTop);
    if (i16x8.all_true(i16x8.min_u(firstTops, secondTops))) {
      inline.always(storeNormalF16(first, kept, bias, target));
      inline.always(storeNormalF16(second, kept, bias, target + 32));
    } else {
      inline.always(storeAnyF16(first, target));
      inline.always(storeAnyF16(second, target + 32));
    }
  }
}

export function decodeBf16(source: usize, target: usize, count: i32): void {
  const zero = i16x8.splat(0);
  for (const end = source + 2 * count; source < end; source += 32, target += 64) {
    const first = v128.load(source);
    const second = v128.load(source, 16);
    v128.store(target, joinFirstFour(zero, first));
    v128.store(target, joinLastFour(zero, first), 16);
    v128.store(target, joinFirstFour(zero, second), 32);
    v128.store(target, joinLastFour(zero, second), 48);
  }
}

/** Not `memory.copy`, which leaves the module and copies shared memory a word or a byte at a time. */
export function copyF32(source: usize, target: usize, count: i32): void {
  for (const end = source + 4 * count; source < end; source += 64, target += 64) {
    v128.store(target, v128.load(source));
    v128.store(target, v128.load(source, 16), 16);
    v128.store(target, v128.load(source, 32), 32);
    v128.store(target, v128.load(source, 48), 48);
  }
}
