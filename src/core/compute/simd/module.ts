import binary from '#simd-binary';
import { once, onceFor } from '../../once.ts';

type Packer = (
  rows: number,
  first: number,
  count: number,
  kvHeads: number,
  dim: number,
  keys: number,
  target: number,
) => void;

/** What simd/index.ts exports. Addresses are byte offsets into the memory. */
interface Kernels {
  readonly JOB: WebAssembly.Global;
  readonly JOB_KIND: WebAssembly.Global;
  readonly WIDE_VECTORS: WebAssembly.Global;
  readonly MAX_THREADS: WebAssembly.Global;
  readonly RESERVED_BYTES: WebAssembly.Global;
  readonly PANEL_ROWS: WebAssembly.Global;
  readonly STRIDE: WebAssembly.Global;
  readonly STRIP_COLUMNS: WebAssembly.Global;
  readonly RUN_VALUES: WebAssembly.Global;
  readonly MAX_HEAD_DIM: WebAssembly.Global;
  readonly KEYS_PER_BLOCK: WebAssembly.Global;
  readonly QUERIES_PER_UNIT: WebAssembly.Global;
  gateBySigmoid(values: number, multiplier: number, count: number, linear: number, cubic: number): void;
  addValues(values: number, addends: number, count: number): void;
  normalizeRms(values: number, count: number, weight: number, width: number, offset: number, epsilon: number): void;
  addDivergence(
    right: number,
    actual: number,
    count: number,
    rightPeak: number,
    actualPeak: number,
    totals: number,
  ): void;
  roundToF16(values: number, count: number): void;
  decode(type: number, source: number, target: number, count: number): void;
  stageTokens(source: number, tokens: number, columns: number, target: number): void;
  packKeys: Packer;
  packValues: Packer;
  addTotals(type: number, source: number, runBytes: number, count: number, totals: number): void;
  runJob(units: number): number;
  hashSubtree(source: number, chunks: number, firstChunk: number, isDoppler: boolean, target: number): void;
}

interface Loan {
  bytes: Uint8Array;
  giveBack(): void;
}

const PAGE_BYTES = 65536;
const MAX_PAGES = 32768;
/** Kernels work in whole vectors, so they may touch a little past the end of their data. */
const SLACK_BYTES = 4096;

/** One thread's instance of the SIMD module. Helper threads share its memory while they work on its jobs. */
export class Simd {
  readonly module = new WebAssembly.Module(Uint8Array.from(atob(binary), (character) => character.charCodeAt(0)));
  readonly memory = new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: true });
  readonly kernels = new WebAssembly.Instance(this.module, { env: { memory: this.memory } })
    .exports as unknown as Kernels;
  /** The memory has another buffer object each time it grows. */
  readonly #sharedBuffers = new WeakSet<ArrayBufferLike>();
  /** Addresses, by their size. */
  readonly #idleLoans = new Map<number, number[]>();
  #top: number = this.kernels.RESERVED_BYTES.value;

  /** The address of memory that is the caller's for good. A page takes up room only once it is written. */
  reserve(bytes: number): number {
    const address = this.#top;
    const pages = Math.ceil((address + bytes + SLACK_BYTES) / PAGE_BYTES);
    this.memory.grow(pages - this.memory.buffer.byteLength / PAGE_BYTES);
    this.#top = pages * PAGE_BYTES;
    return address;
  }

  /**
   * Copies `values` in, at most seven bytes after `address` (a multiple of eight), and returns where. Engines copy to
   * shared memory byte by byte unless both sides are aligned alike.
   */
  copyIn(values: ArrayBufferView, address: number): number {
    const start = address + (values.byteOffset % 8);
    this.bytes(start, values.byteLength).set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
    return start;
  }

  /** Where `values` are in the memory: in place if they came from `borrow`, or else copied in as by `copyIn`. */
  place(values: ArrayBufferView, address: number): number {
    return this.#sharedBuffers.has(values.buffer) ? values.byteOffset : this.copyIn(values, address);
  }

  /** Bytes for the caller to fill, which kernels read without a copy. They serve again once they are given back. */
  borrow(length: number): Loan {
    const size = 2 ** Math.ceil(Math.log2(length + 1));
    const idle = onceFor(this.#idleLoans, size, () => []);
    const address = idle.pop() ?? this.reserve(size);
    const bytes = this.bytes(address, length);
    this.#sharedBuffers.add(bytes.buffer);
    return { bytes, giveBack: () => idle.push(address) };
  }

  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address, length);
  }

  floats(address: number, count: number): Float32Array {
    return new Float32Array(this.memory.buffer, address, count);
  }

  doubles(address: number, count: number): Float64Array {
    return new Float64Array(this.memory.buffer, address, count);
  }

  integers(address: number, count: number): Int32Array {
    return new Int32Array(this.memory.buffer, address, count);
  }
}

export const simd = once(() => new Simd());

/** Memory for data of any size, kept from one use to the next. Asking for more than before may move it. */
export function growingArea(): (bytes: number) => number {
  let address = 0;
  let capacity = -1;
  return (bytes) => {
    if (bytes > capacity) {
      capacity = Math.max(bytes, 2 * capacity, PAGE_BYTES);
      address = simd().reserve(capacity);
    }
    return address;
  };
}
