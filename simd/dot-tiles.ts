// The inner loops of a matrix product: six rows of weights by one or two tokens, with eight running sums for each pair.
// Sum i takes the columns i, i + 8, and so on. Each loop leaves them at `sums`, as [token, row, 8], with the same bits.
//
// They are written out because the sums must be locals to stay in registers. Where two vectors lie side by side and are
// treated alike, V8 can join them into one of 256 bits: see src/main/compute/wide-vectors.ts.
import { storePair } from './vectors';

export const TILE_ROWS: i32 = 6;
/** A multiple of every type's block. */
export const STRIP_COLUMNS: i32 = 1024;
/** Bytes between rows of a strip. The extra cache line keeps rows from competing for one cache set. */
export const STRIDE: usize = 4 * STRIP_COLUMNS + 64;
export const TOKEN_SUMS_BYTES: usize = 32 * TILE_ROWS;

export function dotOneToken(weight: usize, input: usize, bytes: usize, sums: usize): void {
  const zero = f32x4.splat(0);
  let low0 = zero,
    high0 = zero;
  let low1 = zero,
    high1 = zero;
  let low2 = zero,
    high2 = zero;
  let low3 = zero,
    high3 = zero;
  let low4 = zero,
    high4 = zero;
  let low5 = zero,
    high5 = zero;
  const end = input + bytes;
  do {
    const low = v128.load(input);
    const high = v128.load(input, 16);
    low0 = f32x4.relaxed_madd(v128.load(weight), low, low0);
    high0 = f32x4.relaxed_madd(v128.load(weight, 16), high, high0);
    low1 = f32x4.relaxed_madd(v128.load(weight, STRIDE), low, low1);
    high1 = f32x4.relaxed_madd(v128.load(weight, STRIDE + 16), high, high1);
    low2 = f32x4.relaxed_madd(v128.load(weight, 2 * STRIDE), low, low2);
    high2 = f32x4.relaxed_madd(v128.load(weight, 2 * STRIDE + 16), high, high2);
    low3 = f32x4.relaxed_madd(v128.load(weight, 3 * STRIDE), low, low3);
    high3 = f32x4.relaxed_madd(v128.load(weight, 3 * STRIDE + 16), high, high3);
    low4 = f32x4.relaxed_madd(v128.load(weight, 4 * STRIDE), low, low4);
    high4 = f32x4.relaxed_madd(v128.load(weight, 4 * STRIDE + 16), high, high4);
    low5 = f32x4.relaxed_madd(v128.load(weight, 5 * STRIDE), low, low5);
    high5 = f32x4.relaxed_madd(v128.load(weight, 5 * STRIDE + 16), high, high5);
    input += 32;
    weight += 32;
  } while (input < end);
  inline.always(storePair(sums, low0, high0));
  inline.always(storePair(sums + 32, low1, high1));
  inline.always(storePair(sums + 64, low2, high2));
  inline.always(storePair(sums + 96, low3, high3));
  inline.always(storePair(sums + 128, low4, high4));
  inline.always(storePair(sums + 160, low5, high5));
}

/** Four of the eight sums, which is as many as x86 has 128-bit registers for. The others begin 16 bytes on. */
export function dotTwoTokensByHalves(weight: usize, input: usize, bytes: usize, sums: usize): void {
  const zero = f32x4.splat(0);
  let first0 = zero,
    second0 = zero;
  let first1 = zero,
    second1 = zero;
  let first2 = zero,
    second2 = zero;
  let first3 = zero,
    second3 = zero;
  let first4 = zero,
    second4 = zero;
  let first5 = zero,
    second5 = zero;
  const end = input + bytes;
  do {
    const first = v128.load(input);
    const second = v128.load(input, STRIDE);
    const row0 = v128.load(weight);
    first0 = f32x4.relaxed_madd(row0, first, first0);
    second0 = f32x4.relaxed_madd(row0, second, second0);
    const row1 = v128.load(weight, STRIDE);
    first1 = f32x4.relaxed_madd(row1, first, first1);
    second1 = f32x4.relaxed_madd(row1, second, second1);
    const row2 = v128.load(weight, 2 * STRIDE);
    first2 = f32x4.relaxed_madd(row2, first, first2);
    second2 = f32x4.relaxed_madd(row2, second, second2);
    const row3 = v128.load(weight, 3 * STRIDE);
    first3 = f32x4.relaxed_madd(row3, first, first3);
    second3 = f32x4.relaxed_madd(row3, second, second3);
    const row4 = v128.load(weight, 4 * STRIDE);
    first4 = f32x4.relaxed_madd(row4, first, first4);
    second4 = f32x4.relaxed_madd(row4, second, second4);
    const row5 = v128.load(weight, 5 * STRIDE);
    first5 = f32x4.relaxed_madd(row5, first, first5);
    second5 = f32x4.relaxed_madd(row5, second, second5);
    input += 32;
    weight += 32;
  } while (input < end);
  v128.store(sums, first0);
  v128.store(sums, first1, 32);
  v128.store(sums, first2, 64);
  v128.store(sums, first3, 96);
  v128.store(sums, first4, 128);
  v128.store(sums, first5, 160);
  v128.store(sums, second0, 192);
  v128.store(sums, second1, 224);
  v128.store(sums, second2, 256);
  v128.store(sums, second3, 288);
  v128.store(sums, second4, 320);
  v128.store(sums, second5, 352);
}

/** All eight at once, for 256-bit registers. */
export function dotTwoTokens(weight: usize, input: usize, bytes: usize, sums: usize): void {
  const zero = f32x4.splat(0);
  let firstLow0 = zero,
    firstHigh0 = zero;
  let firstLow1 = zero,
    firstHigh1 = zero;
  let firstLow2 = zero,
    firstHigh2 = zero;
  let firstLow3 = zero,
    firstHigh3 = zero;
  let firstLow4 = zero,
    firstHigh4 = zero;
  let firstLow5 = zero,
    firstHigh5 = zero;
  let secondLow0 = zero,
    secondHigh0 = zero;
  let secondLow1 = zero,
    secondHigh1 = zero;
  let secondLow2 = zero,
    secondHigh2 = zero;
  let secondLow3 = zero,
    secondHigh3 = zero;
  let secondLow4 = zero,
    secondHigh4 = zero;
  let secondLow5 = zero,
    secondHigh5 = zero;
  const end = input + bytes;
  do {
    const firstLow = v128.load(input);
    const firstHigh = v128.load(input, 16);
    const secondLow = v128.load(input, STRIDE);
    const secondHigh = v128.load(input, STRIDE + 16);
    const low0 = v128.load(weight);
    const high0 = v128.load(weight, 16);
    firstLow0 = f32x4.relaxed_madd(low0, firstLow, firstLow0);
    firstHigh0 = f32x4.relaxed_madd(high0, firstHigh, firstHigh0);
    secondLow0 = f32x4.relaxed_madd(low0, secondLow, secondLow0);
    secondHigh0 = f32x4.relaxed_madd(high0, secondHigh, secondHigh0);
    const low1 = v128.load(weight, STRIDE);
    const high1 = v128.load(weight, STRIDE + 16);
    firstLow1 = f32x4.relaxed_madd(low1, firstLow, firstLow1);
    firstHigh1 = f32x4.relaxed_madd(high1, firstHigh, firstHigh1);
    secondLow1 = f32x4.relaxed_madd(low1, secondLow, secondLow1);
    secondHigh1 = f32x4.relaxed_madd(high1, secondHigh, secondHigh1);
    const low2 = v128.load(weight, 2 * STRIDE);
    const high2 = v128.load(weight, 2 * STRIDE + 16);
    firstLow2 = f32x4.relaxed_madd(low2, firstLow, firstLow2);
    firstHigh2 = f32x4.relaxed_madd(high2, firstHigh, firstHigh2);
    secondLow2 = f32x4.relaxed_madd(low2, secondLow, secondLow2);
    secondHigh2 = f32x4.relaxed_madd(high2, secondHigh, secondHigh2);
    const low3 = v128.load(weight, 3 * STRIDE);
    const high3 = v128.load(weight, 3 * STRIDE + 16);
    firstLow3 = f32x4.relaxed_madd(low3, firstLow, firstLow3);
    firstHigh3 = f32x4.relaxed_madd(high3, firstHigh, firstHigh3);
    secondLow3 = f32x4.relaxed_madd(low3, secondLow, secondLow3);
    secondHigh3 = f32x4.relaxed_madd(high3, secondHigh, secondHigh3);
    const low4 = v128.load(weight, 4 * STRIDE);
    const high4 = v128.load(weight, 4 * STRIDE + 16);
    firstLow4 = f32x4.relaxed_madd(low4, firstLow, firstLow4);
    firstHigh4 = f32x4.relaxed_madd(high4, firstHigh, firstHigh4);
    secondLow4 = f32x4.relaxed_madd(low4, secondLow, secondLow4);
    secondHigh4 = f32x4.relaxed_madd(high4, secondHigh, secondHigh4);
    const low5 = v128.load(weight, 5 * STRIDE);
    const high5 = v128.load(weight, 5 * STRIDE + 16);
    firstLow5 = f32x4.relaxed_madd(low5, firstLow, firstLow5);
    firstHigh5 = f32x4.relaxed_madd(high5, firstHigh, firstHigh5);
    secondLow5 = f32x4.relaxed_madd(low5, secondLow, secondLow5);
    secondHigh5 = f32x4.relaxed_madd(high5, secondHigh, secondHigh5);
    input += 32;
    weight += 32;
  } while (input < end);
  inline.always(storePair(sums, firstLow0, firstHigh0));
  inline.always(storePair(sums + 32, firstLow1, firstHigh1));
  inline.always(storePair(sums + 64, firstLow2, firstHigh2));
  inline.always(storePair(sums + 96, firstLow3, firstHigh3));
  inline.always(storePair(sums + 128, firstLow4, firstHigh4));
  inline.always(storePair(sums + 160, firstLow5, firstHigh5));
  inline.always(storePair(sums + 192, secondLow0, secondHigh0));
  inline.always(storePair(sums + 224, secondLow1, secondHigh1));
  inline.always(storePair(sums + 256, secondLow2, secondHigh2));
  inline.always(storePair(sums + 288, secondLow3, secondHigh3));
  inline.always(storePair(sums + 320, secondLow4, secondHigh4));
  inline.always(storePair(sums + 352, secondLow5, secondHigh5));
}
