import type { Weight } from '../../model/weight.ts';
import { once, simd } from './module.ts';

/** Holds a small model whole, or the last few matrices of a big one. */
const CACHE_BYTES = 512 * 2 ** 20;

interface Entry {
  address: number;
  /** How far the ring had advanced when the slab was written. */
  position: number;
}

/** The packed rows that were used last, inside the SIMD module. A ring: new slabs overwrite the oldest. */
export class SlabCache {
  readonly #capacity: number;
  readonly #start: number;
  readonly #entries = new WeakMap<Weight, Map<number, Entry>>();
  #position = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
    this.#start = simd().reserve(capacity);
  }

  /** The address of the slab that begins at `firstRow`. It holds only until the next `add`. */
  find(weight: Weight, firstRow: number): number | undefined {
    const entry = this.#entries.get(weight)?.get(firstRow);
    return entry && entry.position >= this.#position - this.#capacity ? entry.address : undefined;
  }

  add(weight: Weight, firstRow: number, packed: Uint8Array): number {
    const size = 64 * Math.ceil((packed.length + 8) / 64);
    const roomInLap = this.#capacity - (this.#position % this.#capacity);
    if (size > roomInLap) this.#position += roomInLap;
    const address = simd().copyIn(packed, this.#start + (this.#position % this.#capacity));
    const entries = this.#entries.get(weight) ?? new Map<number, Entry>();
    this.#entries.set(weight, entries.set(firstRow, { address, position: this.#position }));
    this.#position += size;
    return address;
  }
}

export const slabCache = once(() => new SlabCache(CACHE_BYTES));
