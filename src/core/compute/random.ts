/** Draw number `index`, from 1, of 32 random bits, the same for the same seed on every platform (SplitMix32). */
function randomBits(seed: number, index: number): number {
  const state = ((seed | 0) + Math.imul(index, 0x9e3779b9)) | 0;
  let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
  mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
  return mixed ^ (mixed >>> 15);
}

/** -1 or 1, without a branch: a processor would guess half of them wrong. */
export function randomSign(seed: number, index: number): number {
  return -((randomBits(seed, index) >> 31) | 1);
}

/** Uniform numbers in [0, 1). */
export function seededRandom(seed: number): () => number {
  let draws = 0;
  return () => (randomBits(seed, ++draws) >>> 0) / 2 ** 32;
}
