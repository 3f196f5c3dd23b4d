// One block of each quantized type, 16 values at a time. src/core/formats/decode/ spells out the same layouts.
import { readF16 } from './decode-floats';
import { splatEntry, storePair } from './vectors';

// Constants that inner loops use are read from tables: see vectors.ts.
const MINUS_ZERO = memory.data<f32>([-0.0]);
const NIBBLES = memory.data<u32>([0x0f0f0f0f]);

/** Adding this changes nothing, not even the sign of a zero. */
function noOffset(): f32 {
  return load<f32>(MINUS_ZERO);
}

function scaleFour(codes: v128, scale: v128, offset: v128): v128 {
  return f32x4.relaxed_madd(f32x4.convert_i32x4_s(codes), scale, offset);
}

function storeEight(target: usize, codes: v128, scale: v128, offset: v128): void {
  const low = scaleFour(i32x4.extend_low_i16x8_s(codes), scale, offset);
  const high = scaleFour(i32x4.extend_high_i16x8_s(codes), scale, offset);
  storePair(target, low, high);
}

/** Stores scale * code + offset for 16 signed bytes. */
function storeCodes(target: usize, codes: v128, scale: f32, offset: f32): void {
  const scales = f32x4.splat(scale);
  const offsets = f32x4.splat(offset);
  inline.always(storeEight(target, i16x8.extend_low_i8x16_s(codes), scales, offsets));
  inline.always(storeEight(target + 32, i16x8.extend_high_i8x16_s(codes), scales, offsets));
}

function storeGroupOf32(target: usize, first: v128, second: v128, scale: f32, offset: f32): void {
  inline.always(storeCodes(target, first, scale, offset));
  inline.always(storeCodes(target + 64, second, scale, offset));
}

/** (byte >> shift) & mask, for 16 bytes. */
function loadFields(at: usize, shift: i32, mask: i8): v128 {
  return v128.and(i16x8.shr_u(v128.load(at), shift), i8x16.splat(mask));
}

function loadNibbles(at: usize, shift: i32): v128 {
  return v128.and(i16x8.shr_u(v128.load(at), shift), splatEntry(NIBBLES));
}

function readField(at: usize, shift: i32, mask: i32): i32 {
  return ((<i32>load<u8>(at)) >> shift) & mask;
}

function lower(codes: v128, by: i8): v128 {
  return i8x16.sub(codes, i8x16.splat(by));
}

/** Sixteen nibbles, each below a fifth bit from the two bytes at `topBits`. */
function loadFiveBits(topBits: usize, nibbles: usize, shift: i32): v128 {
  const spread = i8x16.swizzle(v128.load16_splat(topBits), i32x4(0, 0, 0x01010101, 0x01010101));
  const eachBit = i32x4(0x08040201, 0x80402010, 0x08040201, 0x80402010);
  const isSet = i8x16.eq(v128.and(spread, eachBit), eachBit);
  return v128.or(loadNibbles(nibbles, shift), v128.and(isSet, i8x16.splat(16)));
}

export function blockQ4_0(at: usize, target: usize): void {
  const first = lower(loadNibbles(at + 2, 0), 8);
  const second = lower(loadNibbles(at + 2, 4), 8);
  inline.always(storeGroupOf32(target, first, second, readF16(at), noOffset()));
}

export function blockQ4_1(at: usize, target: usize): void {
  inline.always(storeGroupOf32(target, loadNibbles(at + 4, 0), loadNibbles(at + 4, 4), readF16(at), readF16(at + 2)));
}

export function blockQ5_0(at: usize, target: usize): void {
  const first = lower(loadFiveBits(at + 2, at + 6, 0), 16);
  const second = lower(loadFiveBits(at + 4, at + 6, 4), 16);
  inline.always(storeGroupOf32(target, first, second, readF16(at), noOffset()));
}

export function blockQ5_1(at: usize, target: usize): void {
  const first = loadFiveBits(at + 4, at + 8, 0);
  const second = loadFiveBits(at + 6, at + 8, 4);
  inline.always(storeGroupOf32(target, first, second, readF16(at), readF16(at + 2)));
}

export function blockQ8_0(at: usize, target: usize): void {
  inline.always(storeGroupOf32(target, v128.load(at, 2), v128.load(at, 18), readF16(at), noOffset()));
}

// In the K types, `run` numbers a block's sixteen runs of 16 values.

function loadOneBit(at: usize, run: i32): v128 {
  return loadFields(at + 16 * (run & 1), run >> 1, 1);
}

function loadTwoBits(at: usize, run: i32): v128 {
  return loadFields(at + 32 * (run >> 3) + 16 * (run & 1), run & 6, 3);
}

function loadFourBits(at: usize, run: i32): v128 {
  return loadNibbles(at + 32 * (run >> 2) + 16 * (run & 1), 2 * (run & 2));
}

function readSixBitField(at: usize, group: i32, field: i32): f32 {
  if (group < 4) return <f32>readField(at + 4 * field + group, 0, 63);
  return <f32>((readField(at + 4 * field + group - 4, 6, 3) << 4) | readField(at + 4 + group, 4 * field, 15));
}

export function blockQ2_K(at: usize, target: usize): void {
  const scale = readF16(at + 80);
  const minimum = readF16(at + 82);
  for (let run = 0; run < 16; run++) {
    const runScale = scale * <f32>readField(at + run, 0, 15);
    const runMinimum = minimum * <f32>readField(at + run, 4, 15);
    storeCodes(target + 64 * run, loadTwoBits(at + 16, run), runScale, -runMinimum);
  }
}

export function blockQ3_K(at: usize, target: usize): void {
  const scale = readF16(at + 108);
  for (let run = 0; run < 16; run++) {
    const scaleLow = readField(at + 96 + (run & 7), 4 * (run >> 3), 15);
    const scaleHigh = readField(at + 104 + (run & 3), 2 * (run >> 2), 3);
    const codes = v128.or(i16x8.shl(loadOneBit(at, run), 2), loadTwoBits(at + 32, run));
    storeCodes(target + 64 * run, lower(codes, 4), scale * <f32>(((scaleHigh << 4) | scaleLow) - 32), noOffset());
  }
}

function groupQ4_KOrQ5_K(at: usize, target: usize, group: i32, scale: f32, minimum: f32, hasTopBits: bool): void {
  const nibbles = at + (hasTopBits ? 48 : 16);
  let first = inline.always(loadFourBits(nibbles, 2 * group));
  let second = inline.always(loadFourBits(nibbles, 2 * group + 1));
  if (hasTopBits) {
    first = v128.or(first, i16x8.shl(loadOneBit(at + 16, 2 * group), 4));
    second = v128.or(second, i16x8.shl(loadOneBit(at + 16, 2 * group + 1), 4));
  }
  const groupScale = scale * inline.always(readSixBitField(at + 4, group, 0));
  const groupMinimum = minimum * inline.always(readSixBitField(at + 4, group, 1));
  inline.always(storeGroupOf32(target + 128 * group, first, second, groupScale, -groupMinimum));
}

/** The commonest types' groups are written out, which makes every shift and offset a constant. */
function blockQ4_KOrQ5_K(at: usize, target: usize, hasTopBits: bool): void {
  const scale = readF16(at);
  const minimum = readF16(at + 2);
  inline.always(groupQ4_KOrQ5_K(at, target, 0, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 1, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 2, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 3, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 4, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 5, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 6, scale, minimum, hasTopBits));
  inline.always(groupQ4_KOrQ5_K(at, target, 7, scale, minimum, hasTopBits));
}

export function blockQ4_K(at: usize, target: usize): void {
  inline.always(blockQ4_KOrQ5_K(at, target, false));
}

export function blockQ5_K(at: usize, target: usize): void {
  inline.always(blockQ4_KOrQ5_K(at, target, true));
}

/** One of the eight runs in half a block. */
function runQ6_K(nibbles: usize, topBits: usize, scales: usize, target: usize, run: i32, scale: f32): void {
  const low = loadNibbles(nibbles + 16 * (run & 3), run & 4);
  const codes = v128.or(i16x8.shl(inline.always(loadTwoBits(topBits, run)), 4), low);
  inline.always(storeCodes(target + 64 * run, lower(codes, 32), scale * <f32>load<i8>(scales + run), noOffset()));
}

export function blockQ6_K(at: usize, target: usize): void {
  const scale = readF16(at + 208);
  for (let half = 0; half < 2; half++, target += 4 * 128) {
    const nibbles = at + 64 * half;
    const topBits = at + 128 + 32 * half;
    const scales = at + 192 + 8 * half;
    inline.always(runQ6_K(nibbles, topBits, scales, target, 0, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 1, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 2, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 3, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 4, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 5, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 6, scale));
    inline.always(runQ6_K(nibbles, topBits, scales, target, 7, scale));
  }
}

function storeNonlinearGroup(target: usize, nibbles: usize, scale: f32): void {
  const levels = i8x16(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113);
  const first = i8x16.swizzle(levels, loadNibbles(nibbles, 0));
  const second = i8x16.swizzle(levels, loadNibbles(nibbles, 4));
  inline.always(storeGroupOf32(target, first, second, scale, noOffset()));
}

export function blockIQ4_NL(at: usize, target: usize): void {
  storeNonlinearGroup(target, at + 2, readF16(at));
}

export function blockIQ4_XS(at: usize, target: usize): void {
  const scale = readF16(at);
  for (let group = 0; group < 8; group++) {
    const scaleHigh = readField(at + 2 + (group >> 2), 2 * (group & 3), 3);
    const scaleLow = readField(at + 4 + (group >> 1), 4 * (group & 1), 15);
    storeNonlinearGroup(target + 128 * group, at + 8 + 16 * group, scale * <f32>(((scaleHigh << 4) | scaleLow) - 32));
  }
}

/** The levels are doubled to make them whole, and the scale halved, which keeps it finite. */
export function blockMXFP4(at: usize, target: usize): void {
  const levels = i8x16(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12);
  const exponent = <i32>load<u8>(at);
  const halfScale = reinterpret<f32>(exponent < 2 ? 0x200000 << exponent : (exponent - 1) << 23);
  const first = i8x16.swizzle(levels, loadNibbles(at + 1, 0));
  const second = i8x16.swizzle(levels, loadNibbles(at + 1, 4));
  inline.always(storeGroupOf32(target, first, second, halfScale, noOffset()));
}
