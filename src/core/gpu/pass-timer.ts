import type { Buffers } from './buffers.ts';

/** The most that a query set holds. */
const QUERY_COUNT = 4096;
const TIMESTAMP_BYTES = 8;

/** Times compute passes with a pair of timestamp queries each. */
export class PassTimer {
  totalMs = 0;
  readonly #querySet: GPUQuerySet;
  readonly #resolved: GPUBuffer;
  #used = 0;

  constructor(device: GPUDevice, buffers: Buffers) {
    this.#querySet = device.createQuerySet({ type: 'timestamp', count: QUERY_COUNT });
    this.#resolved = buffers.create('queries', QUERY_COUNT * TIMESTAMP_BYTES);
  }

  get isFull(): boolean {
    return this.#used === QUERY_COUNT;
  }

  nextPass(): GPUComputePassTimestampWrites {
    this.#used += 2;
    return { querySet: this.#querySet, beginningOfPassWriteIndex: this.#used - 2, endOfPassWriteIndex: this.#used - 1 };
  }

  /** Ends a submit's queries. The bytes that it names go to `add` once they have been read back. */
  resolve(encoder: GPUCommandEncoder): { buffer: GPUBuffer; bytes: number } | null {
    const count = this.#used;
    if (count === 0) return null;
    this.#used = 0;
    encoder.resolveQuerySet(this.#querySet, 0, count, this.#resolved, 0);
    return { buffer: this.#resolved, bytes: count * TIMESTAMP_BYTES };
  }

  add(resolved: ArrayBuffer): void {
    const nanoseconds = new BigInt64Array(resolved);
    for (let begin = 0; begin < nanoseconds.length; begin += 2) {
      // A GPU may reset its counter between the two.
      this.totalMs += Math.max(0, Number(nanoseconds[begin + 1] - nanoseconds[begin])) / 1e6;
    }
  }

  discard(): void {
    this.#used = 0;
  }

  dispose(): void {
    this.#querySet.destroy();
  }
}
