// The inner loops of attention. `band` is [count, 16], and `factors` and `sums` are rows that lie ROW bytes apart. Each
// loop adds factors[row, k] * band[k, column] to sums[row, column] for one k after another, so all give the same bits.
// `count` is at least 1. As in dot-tiles.ts they are written out, in pairs of vectors that V8 can join.

export const BAND: i32 = 16;
export const BAND_BYTES: usize = 4 * BAND;
export const TILE_QUERIES: i32 = 6;
export const MAX_HEAD_DIM: i32 = 512;
export const ROW: usize = 4 * MAX_HEAD_DIM + 64;

export function addOneRow(factors: usize, band: usize, count: i32, sums: usize): void {
  let sumA = v128.load(sums);
  let sumB = v128.load(sums, 16);
  let sumC = v128.load(sums, 32);
  let sumD = v128.load(sums, 48);
  const end = factors + 4 * count;
  do {
    const a = v128.load(band);
    const b = v128.load(band, 16);
    const c = v128.load(band, 32);
    const d = v128.load(band, 48);
    const factor = v128.load32_splat(factors);
    sumA = f32x4.relaxed_madd(a, factor, sumA);
    sumB = f32x4.relaxed_madd(b, factor, sumB);
    sumC = f32x4.relaxed_madd(c, factor, sumC);
    sumD = f32x4.relaxed_madd(d, factor, sumD);
    factors += 4;
    band += BAND_BYTES;
  } while (factors < end);
  v128.store(sums, sumB, 16);
  v128.store(sums, sumA);
  v128.store(sums, sumD, 48);
  v128.store(sums, sumC, 32);
}

/** Eight of the columns, for 128-bit registers. The others begin 32 bytes on. */
export function addSixRowsByHalves(factors: usize, band: usize, count: i32, sums: usize): void {
  let a0 = v128.load(sums);
  let b0 = v128.load(sums, 16);
  let a1 = v128.load(sums, ROW);
  let b1 = v128.load(sums, ROW + 16);
  let a2 = v128.load(sums, 2 * ROW);
  let b2 = v128.load(sums, 2 * ROW + 16);
  let a3 = v128.load(sums, 3 * ROW);
  let b3 = v128.load(sums, 3 * ROW + 16);
  let a4 = v128.load(sums, 4 * ROW);
  let b4 = v128.load(sums, 4 * ROW + 16);
  let a5 = v128.load(sums, 5 * ROW);
  let b5 = v128.load(sums, 5 * ROW + 16);
  const end = factors + 4 * count;
  do {
    const a = v128.load(band);
    const b = v128.load(band, 16);
    const factor0 = v128.load32_splat(factors);
    a0 = f32x4.relaxed_madd(a, factor0, a0);
    b0 = f32x4.relaxed_madd(b, factor0, b0);
    const factor1 = v128.load32_splat(factors, ROW);
    a1 = f32x4.relaxed_madd(a, factor1, a1);
    b1 = f32x4.relaxed_madd(b, factor1, b1);
    const factor2 = v128.load32_splat(factors, 2 * ROW);
    a2 = f32x4.relaxed_madd(a, factor2, a2);
    b2 = f32x4.relaxed_madd(b, factor2, b2);
    const factor3 = v128.load32_splat(factors, 3 * ROW);
    a3 = f32x4.relaxed_madd(a, factor3, a3);
    b3 = f32x4.relaxed_madd(b, factor3, b3);
    const factor4 = v128.load32_splat(factors, 4 * ROW);
    a4 = f32x4.relaxed_madd(a, factor4, a4);
    b4 = f32x4.relaxed_madd(b, factor4, b4);
    const factor5 = v128.load32_splat(factors, 5 * ROW);
    a5 = f32x4.relaxed_madd(a, factor5, a5);
    b5 = f32x4.relaxed_madd(b, factor5, b5);
    factors += 4;
    band += BAND_BYTES;
  } while (factors < end);
  v128.store(sums, b0, 16);
  v128.store(sums, a0);
  v128.store(sums, b1, ROW + 16);
  v128.store(sums, a1, ROW);
  v128.store(sums, b2, 2 * ROW + 16);
  v128.store(sums, a2, 2 * ROW);
  v128.store(sums, b3, 3 * ROW + 16);
  v128.store(sums, a3, 3 * ROW);
  v128.store(sums, b4, 4 * ROW + 16);
  v128.store(sums, a4, 4 * ROW);
  v128.store(sums, b5, 5 * ROW + 16);
  v128.store(sums, a5, 5 * ROW);
}

/** All sixteen at once, for 256-bit registers. */
export function addSixRows(factors: usize, band: usize, count: i32, sums: usize): void {
  let a0 = v128.load(sums);
  let b0 = v128.load(sums, 16);
  let c0 = v128.load(sums, 32);
  let d0 = v128.load(sums, 48);
  let a1 = v128.load(sums, ROW);
  let b1 = v128.load(sums, ROW + 16);
  let c1 = v128.load(sums, ROW + 32);
  let d1 = v128.load(sums, ROW + 48);
  let a2 = v128.load(sums, 2 * ROW);
  let b2 = v128.load(sums, 2 * ROW + 16);
  let c2 = v128.load(sums, 2 * ROW + 32);
  let d2 = v128.load(sums, 2 * ROW + 48);
  let a3 = v128.load(sums, 3 * ROW);
  let b3 = v128.load(sums, 3 * ROW + 16);
  let c3 = v128.load(sums, 3 * ROW + 32);
  let d3 = v128.load(sums, 3 * ROW + 48);
  let a4 = v128.load(sums, 4 * ROW);
  let b4 = v128.load(sums, 4 * ROW + 16);
  let c4 = v128.load(sums, 4 * ROW + 32);
  let d4 = v128.load(sums, 4 * ROW + 48);
  let a5 = v128.load(sums, 5 * ROW);
  let b5 = v128.load(sums, 5 * ROW + 16);
  let c5 = v128.load(sums, 5 * ROW + 32);
  let d5 = v128.load(sums, 5 * ROW + 48);
  const end = factors + 4 * count;
  do {
    const a = v128.load(band);
    const b = v128.load(band, 16);
    const c = v128.load(band, 32);
    const d = v128.load(band, 48);
    const factor0 = v128.load32_splat(factors);
    a0 = f32x4.relaxed_madd(a, factor0, a0);
    b0 = f32x4.relaxed_madd(b, factor0, b0);
    c0 = f32x4.relaxed_madd(c, factor0, c0);
    d0 = f32x4.relaxed_madd(d, factor0, d0);
    const factor1 = v128.load32_splat(factors, ROW);
    a1 = f32x4.relaxed_madd(a, factor1, a1);
    b1 = f32x4.relaxed_madd(b, factor1, b1);
    c1 = f32x4.relaxed_madd(c, factor1, c1);
    d1 = f32x4.relaxed_madd(d, factor1, d1);
    const factor2 = v128.load32_splat(factors, 2 * ROW);
    a2 = f32x4.relaxed_madd(a, factor2, a2);
    b2 = f32x4.relaxed_madd(b, factor2, b2);
    c2 = f32x4.relaxed_madd(c, factor2, c2);
    d2 = f32x4.relaxed_madd(d, factor2, d2);
    const factor3 = v128.load32_splat(factors, 3 * ROW);
    a3 = f32x4.relaxed_madd(a, factor3, a3);
    b3 = f32x4.relaxed_madd(b, factor3, b3);
    c3 = f32x4.relaxed_madd(c, factor3, c3);
    d3 = f32x4.relaxed_madd(d, factor3, d3);
    const factor4 = v128.load32_splat(factors, 4 * ROW);
    a4 = f32x4.relaxed_madd(a, factor4, a4);
    b4 = f32x4.relaxed_madd(b, factor4, b4);
    c4 = f32x4.relaxed_madd(c, factor4, c4);
    d4 = f32x4.relaxed_madd(d, factor4, d4);
    const factor5 = v128.load32_splat(factors, 5 * ROW);
    a5 = f32x4.relaxed_madd(a, factor5, a5);
    b5 = f32x4.relaxed_madd(b, factor5, b5);
    c5 = f32x4.relaxed_madd(c, factor5, c5);
    d5 = f32x4.relaxed_madd(d, factor5, d5);
    factors += 4;
    band += BAND_BYTES;
  } while (factors < end);
  v128.store(sums, b0, 16);
  v128.store(sums, a0);
  v128.store(sums, d0, 48);
  v128.store(sums, c0, 32);
  v128.store(sums, b1, ROW + 16);
  v128.store(sums, a1, ROW);
  v128.store(sums, d1, ROW + 48);
  v128.store(sums, c1, ROW + 32);
  v128.store(sums, b2, 2 * ROW + 16);
  v128.store(sums, a2, 2 * ROW);
  v128.store(sums, d2, 2 * ROW + 48);
  v128.store(sums, c2, 2 * ROW + 32);
  v128.store(sums, b3, 3 * ROW + 16);
  v128.store(sums, a3, 3 * ROW);
  v128.store(sums, d3, 3 * ROW + 48);
  v128.store(sums, c3, 3 * ROW + 32);
  v128.store(sums, b4, 4 * ROW + 16);
  v128.store(sums, a4, 4 * ROW);
  v128.store(sums, d4, 4 * ROW + 48);
  v128.store(sums, c4, 4 * ROW + 32);
  v128.store(sums, b5, 5 * ROW + 16);
  v128.store(sums, a5, 5 * ROW);
  v128.store(sums, d5, 5 * ROW + 48);
  v128.store(sums, c5, 5 * ROW + 32);
}
