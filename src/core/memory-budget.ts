const MIB = 2 ** 20;

/** In bytes: what each part of a diagnosis may hold at once. No verdict depends on any but `logits`. */
export const BUDGET = {
  /** One array or GPU buffer. Work that needs a larger one is refused. */
  array: 256 * MIB,
  /** A stage's output. A larger one is computed or read a chunk of tokens at a time. */
  chunk: 32 * MIB,
  /** One trace, or one KV cache. The rest of it is in a file. */
  trace: 64 * MIB,
  /** The values that a replay keeps, so as not to compute them again. */
  replay: 160 * MIB,
  /** The rows of logits that are replayed. Our own runs compute half as many, since nothing was given there to check. */
  logits: 64 * MIB,
  /** The matrices that stay on the GPU while a run is recorded. The others go up each time they are used. */
  gpuWeights: 256 * MIB,
};

export const VALUE_BYTES = Float32Array.BYTES_PER_ELEMENT;

/** How many rows of F32 values fit in `bytes`, and at least one. */
export function rowsWithin(bytes: number, width: number): number {
  return Math.max(1, Math.floor(bytes / (width * VALUE_BYTES)));
}
