import { growingArea, simd } from '../compute/simd/module.ts';
import type { Weight, Weights } from '../model/weight.ts';
import { once } from '../once.ts';

/** Holds 135 million F16 weights whole, or the last few matrices of a big model, which gains nothing from more. */
const CACHE_BYTES = 288 * 2 ** 20;

interface SlabRequest {
  weight: Weight;
  firstRow: number;
  size: number;
  /** May fill `into`, or give bytes of its own. */
  read(into: Uint8Array): Promise<Uint8Array>;
}

interface Entry {
  address: number;
  /** How far the ring had advanced when the slab was given its place. */
  position: number;
}

/** The packed rows that were used last, inside the SIMD module. A ring: new slabs overwrite the oldest. */
export class SlabCache {
  readonly #capacity: number;
  readonly #start: number;
  readonly #entries = new WeakMap<Weight, Map<number, Entry>>();
  #position = 0;
  /** A lap ends after this much. The pages beyond take no memory until they are written. */
  #lapBytes: number;
  /** Slabs that are not to be kept take turns in these. */
  readonly #passingAreas = [growingArea(), growingArea()];
  #singlePasses = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
    this.#lapBytes = capacity;
    this.#start = simd().reserve(capacity);
  }

  /** A model that is far larger than the cache is read again at each pass anyway, so it gets a third of it. */
  fitTo(weights: Weights): void {
    this.#lapBytes = this.#isFarLarger(weights) ? this.#capacity / 3 : this.#capacity;
  }

  /** For `work` that goes through all of a model's weights in turn, any number of times. */
  inWholePasses<Result>(weights: Weights, work: () => Promise<Result>): Promise<Result> {
    return this.#isFarLarger(weights) ? this.inSinglePass(work) : work();
  }

  /** For `work` that needs each slab once: those that it reads push none out, and touch no new memory. */
  async inSinglePass<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#singlePasses++;
    try {
      return await work();
    } finally {
      this.#singlePasses--;
    }
  }

  /** The slab's address. It outlasts one more load of a slab that is no larger, so the next can be read meanwhile. */
  async load(request: SlabRequest): Promise<number> {
    const { weight, firstRow, size } = request;
    const room = 64 * Math.ceil((size + 8) / 64);
    const entries = this.#entries.get(weight) ?? new Map<number, Entry>();
    const known = entries.get(firstRow);
    const inLap = this.#position % this.#capacity;
    const position = this.#position + (inLap > 0 && inLap + room > this.#lapBytes ? this.#capacity - inLap : 0);
    // The next load ends no later than this one would.
    if (known && known.position >= position + room - this.#capacity) return known.address;

    if (this.#singlePasses > 0) return readInto(this.#passingAreas.reverse()[0](room), request);
    this.#position = position + room;
    const address = await readInto(this.#start + (position % this.#capacity), request);
    this.#entries.set(weight, entries.set(firstRow, { address, position }));
    return address;
  }

  #isFarLarger(weights: Weights): boolean {
    return weights.values().reduce((sum, { stored }) => sum + stored.bytes.size, 0) > 2 * this.#capacity;
  }
}

/** Returns where the slab begins, which is within eight bytes of `address`. */
async function readInto(address: number, { weight, size, read }: SlabRequest): Promise<number> {
  const into = simd().bytes(address, size);
  const bytes = await read(into);
  if (bytes.length < size) throw new RangeError(`${weight.name} gave ${bytes.length} bytes in place of ${size}.`);
  return bytes === into ? address : simd().copyIn(bytes.subarray(0, size), address);
}

export const slabCache = once(() => new SlabCache(CACHE_BYTES));
