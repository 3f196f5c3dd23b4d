// The start of the shared memory. The compiler's constants begin at 4096, and JavaScript lays out whatever follows
// RESERVED_BYTES.

/** Counters that threads contend for, a cache line apart. */
export const UNCLAIMED: usize = 1024;
export const UNFINISHED: usize = 1088;
export const FAILED: usize = 1152;

/** Not zero where the engine joins pairs of vectors. It only picks the faster of two loops with the same results. */
export const WIDE_VECTORS: usize = 1220;

/** The running job's kind, and then its arguments. */
export const JOB_KIND: usize = 1216;
export const JOB: usize = 1280;

export const MAX_THREADS: i32 = 64;
export const SCRATCH: usize = 65536;
export const SCRATCH_BYTES: usize = 262144;
export const RESERVED_BYTES: usize = SCRATCH + MAX_THREADS * SCRATCH_BYTES;

/** Memory that only one thread uses. The thread that owns the memory is number 0. */
export function scratchOf(thread: i32): usize {
  return SCRATCH + thread * SCRATCH_BYTES;
}

export function argument(index: i32): i32 {
  return load<i32>(JOB + 4 * index);
}

export function hasWideVectors(): bool {
  return load<i32>(WIDE_VECTORS) != 0;
}
