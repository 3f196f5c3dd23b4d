// BLAKE3 of four chunks, or four pairs of children, at once: each vector holds one word of each of the four.
// src/core/compute/blake3.ts has the plain form, and says how Doppler's variant differs.
import { SCRATCH } from './layout';

const CHUNK_START = 1;
const CHUNK_END = 2;
const PARENT = 4;

const IV = memory.data<u32>([
  0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
]);

/** Sixteen vectors each. Words 0 to 7 of the state are also the chaining value. */
const STATE = SCRATCH;
const MESSAGE = SCRATCH + 256;

function word(at: usize, index: i32): v128 {
  return v128.load(at + 16 * index);
}

function setWord(at: usize, index: i32, value: v128): void {
  v128.store(at + 16 * index, value);
}

function ivWord(index: i32): v128 {
  return v128.load32_splat(IV + 4 * index);
}

function rotateRight(words: v128, bits: i32): v128 {
  return v128.or(i32x4.shr_u(words, bits), i32x4.shl(words, 32 - bits));
}

function mix(a: i32, b: i32, c: i32, d: i32, first: v128, second: v128): void {
  let wordA = i32x4.add(i32x4.add(word(STATE, a), first), word(STATE, b));
  let wordD = v128.xor(word(STATE, d), wordA);
  wordD = v128.shuffle<u16>(wordD, wordD, 1, 0, 3, 2, 5, 4, 7, 6);
  let wordC = i32x4.add(word(STATE, c), wordD);
  const wordB = rotateRight(v128.xor(word(STATE, b), wordC), 12);
  wordA = i32x4.add(i32x4.add(wordA, second), wordB);
  wordD = v128.xor(wordD, wordA);
  wordD = i8x16.swizzle(wordD, i8x16(1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8, 13, 14, 15, 12));
  wordC = i32x4.add(wordC, wordD);
  setWord(STATE, a, wordA);
  setWord(STATE, b, rotateRight(v128.xor(wordB, wordC), 7));
  setWord(STATE, c, wordC);
  setWord(STATE, d, wordD);
}

/** For each of the seven rounds, the message words in the order that it takes them. */
// prettier-ignore
const SCHEDULE = memory.data<u8>([
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
  2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8,
  3, 4, 10, 12, 13, 2, 7, 14, 6, 5, 9, 0, 11, 15, 8, 1,
  10, 7, 12, 9, 14, 3, 13, 15, 4, 0, 11, 2, 5, 8, 1, 6,
  12, 13, 9, 11, 15, 10, 14, 8, 7, 2, 5, 3, 0, 1, 6, 4,
  9, 14, 11, 5, 8, 12, 15, 1, 13, 3, 0, 10, 2, 6, 4, 7,
  11, 15, 5, 0, 1, 9, 8, 6, 14, 10, 2, 12, 3, 4, 7, 13,
]);

function message(order: usize, index: i32): v128 {
  return word(MESSAGE, load<u8>(order + index));
}

function compress(counters: v128, flags: i32, isDoppler: bool): void {
  const mask = i32x4.splat(isDoppler ? -1 : 0);
  for (let index = 0; index < 4; index++) setWord(STATE, 8 + index, ivWord(index));
  setWord(STATE, 12, v128.xor(v128.and(ivWord(4), mask), counters));
  setWord(STATE, 13, v128.and(ivWord(5), mask));
  setWord(STATE, 14, v128.xor(v128.and(ivWord(6), mask), i32x4.splat(64)));
  setWord(STATE, 15, v128.xor(v128.and(ivWord(7), mask), i32x4.splat(flags)));
  for (let order = SCHEDULE; order < SCHEDULE + 7 * 16; order += 16) {
    inline.always(mix(0, 4, 8, 12, message(order, 0), message(order, 1)));
    inline.always(mix(1, 5, 9, 13, message(order, 2), message(order, 3)));
    inline.always(mix(2, 6, 10, 14, message(order, 4), message(order, 5)));
    inline.always(mix(3, 7, 11, 15, message(order, 6), message(order, 7)));
    inline.always(mix(0, 5, 10, 15, message(order, 8), message(order, 9)));
    inline.always(mix(1, 6, 11, 12, message(order, 10), message(order, 11)));
    inline.always(mix(2, 7, 8, 13, message(order, 12), message(order, 13)));
    inline.always(mix(3, 4, 9, 14, message(order, 14), message(order, 15)));
  }
  for (let index = 0; index < 8; index++) setWord(STATE, index, v128.xor(word(STATE, index), word(STATE, 8 + index)));
}

/** Four rows of four words. */
function transpose(source: usize, sourceStride: usize, target: usize, targetStride: usize): void {
  const row0 = v128.load(source);
  const row1 = v128.load(source + sourceStride);
  const row2 = v128.load(source + 2 * sourceStride);
  const row3 = v128.load(source + 3 * sourceStride);
  const left01 = i32x4.shuffle(row0, row1, 0, 4, 1, 5);
  const right01 = i32x4.shuffle(row0, row1, 2, 6, 3, 7);
  const left23 = i32x4.shuffle(row2, row3, 0, 4, 1, 5);
  const right23 = i32x4.shuffle(row2, row3, 2, 6, 3, 7);
  v128.store(target, i64x2.shuffle(left01, left23, 0, 2));
  v128.store(target + targetStride, i64x2.shuffle(left01, left23, 1, 3));
  v128.store(target + 2 * targetStride, i64x2.shuffle(right01, right23, 0, 2));
  v128.store(target + 3 * targetStride, i64x2.shuffle(right01, right23, 1, 3));
}

/** Writes the chaining values of four nodes: chunks of 16 blocks, or parents of one. */
function hashFour(source: usize, blocks: i32, counters: v128, isDoppler: bool, target: usize): void {
  for (let index = 0; index < 8; index++) setWord(STATE, index, ivWord(index));
  for (let block = 0; block < blocks; block++) {
    for (let part = 0; part < 4; part++)
      transpose(source + 64 * block + 16 * part, 64 * blocks, MESSAGE + 64 * part, 16);
    const chunkFlags = (block == 0 ? CHUNK_START : 0) | (block == 15 ? CHUNK_END : 0);
    compress(counters, blocks == 1 ? PARENT : chunkFlags, isDoppler);
  }
  transpose(STATE, 16, target, 32);
  transpose(STATE + 64, 16, target + 16, 32);
}

/** Leaves at `target` the chaining value of `chunks` whole chunks, a power of two from 4. It needs 32 bytes a chunk. */
export function hashSubtree(source: usize, chunks: i32, firstChunk: u32, isDoppler: bool, target: usize): void {
  for (let chunk = 0; chunk < chunks; chunk += 4) {
    const counters = i32x4.add(i32x4.splat(firstChunk + chunk), i32x4(0, 1, 2, 3));
    hashFour(source + 1024 * chunk, 16, counters, isDoppler, target + 32 * chunk);
  }
  for (let parents = chunks / 2; parents > 0; parents /= 2) {
    for (let parent = 0; parent < parents; parent += 4) {
      hashFour(target + 64 * parent, 1, i32x4.splat(0), isDoppler, target + 32 * parent);
    }
  }
}
