import { FaultlineError } from '../errors.ts';
import { onceFor } from '../once.ts';
import type { GpuMemoryStats } from './engine-types.ts';

// GPUBufferUsage and GPUMapMode are no globals in Node.
export const MAP_READ = 0x1;
const FLAG = { mapRead: 0x1, copySrc: 0x4, copyDst: 0x8, uniform: 0x40, storage: 0x80, queryResolve: 0x200 };

const USAGES = {
  storage: FLAG.storage | FLAG.copySrc | FLAG.copyDst,
  /** Written by the host. That happens before the commands being encoded, so it never shares a buffer with them. */
  upload: FLAG.storage | FLAG.copySrc | FLAG.copyDst,
  uniform: FLAG.uniform | FLAG.copyDst,
  readback: FLAG.mapRead | FLAG.copyDst,
  queries: FLAG.queryResolve | FLAG.copySrc,
};
type BufferKind = keyof typeof USAGES;

const SMALLEST_BUFFER = 256;

/** Owns every buffer of one engine: lasting ones, and a pool that lends short-lived ones by size class. */
export class Buffers {
  /** The most that one binding, and so one buffer of a tensor, may hold. */
  readonly maxBindingBytes: number;
  readonly #device: GPUDevice;
  readonly #ids = new Map<GPUBuffer, number>();
  readonly #free = new Map<string, GPUBuffer[]>();
  readonly #lent = new Map<GPUBuffer, { kind: BufferKind; free: GPUBuffer[] }>();
  #nextId = 0;
  #counts = { bytes: 0, peak: 0, pooledBytes: 0, loans: 0, hits: 0 };

  constructor(device: GPUDevice, maxBindingBytes = Infinity) {
    const { maxStorageBufferBindingSize, maxBufferSize } = device.limits;
    const limit = Math.min(maxBindingBytes, maxStorageBufferBindingSize, maxBufferSize);
    this.maxBindingBytes = limit - (limit % SMALLEST_BUFFER);
    this.#device = device;
  }

  /** How many rows of this size one binding holds. */
  rowsPerBinding(rowBytes: number, what: string): number {
    if (rowBytes <= this.maxBindingBytes) return Math.floor(this.maxBindingBytes / rowBytes);
    const message =
      `${what} takes ${rowBytes} bytes and cannot be split further, but one binding holds ${this.maxBindingBytes}. ` +
      'Raise kernels.maxBindingBytes if it is set, or use the CPU.';
    throw new FaultlineError('gpu-binding-limit', message, { bytes: rowBytes, limit: this.maxBindingBytes });
  }

  /** A zeroed buffer that lasts until it is destroyed. */
  create(kind: BufferKind, bytes: number, label: string = kind): GPUBuffer {
    const buffer = this.#device.createBuffer({ size: bytes, usage: USAGES[kind], label });
    this.#ids.set(buffer, this.#nextId++);
    this.#counts.bytes += bytes;
    this.#counts.peak = Math.max(this.#counts.peak, this.#counts.bytes);
    return buffer;
  }

  destroy(buffer: GPUBuffer): void {
    if (this.#ids.delete(buffer)) this.#counts.bytes -= buffer.size;
    buffer.destroy();
  }

  /** A buffer of at least `bytes`, which holds whatever its last borrower left. */
  borrow(kind: BufferKind, bytes: number): GPUBuffer {
    if (kind !== 'readback') this.rowsPerBinding(bytes, 'A tensor');
    const sizeClass = Math.max(SMALLEST_BUFFER, 2 ** Math.ceil(Math.log2(bytes)));
    const size = Math.min(sizeClass, Math.max(bytes, this.maxBindingBytes));
    const free = onceFor(this.#free, `${kind} ${size}`, () => []);
    this.#counts.loans++;
    if (free.length > 0) this.#counts.hits++;
    else this.#counts.pooledBytes += size;
    const buffer = free.pop() ?? this.create(kind, size);
    this.#lent.set(buffer, { kind, free });
    return buffer;
  }

  /** Takes back the lent buffers of one kind. Latest first, so that the same work borrows the same buffers again. */
  reclaim(kind: BufferKind, except: readonly GPUBuffer[] = []): void {
    for (const [buffer, loan] of [...this.#lent].reverse()) {
      if (loan.kind !== kind || except.includes(buffer)) continue;
      this.#lent.delete(buffer);
      loan.free.push(buffer);
    }
  }

  /** Takes back the storage that `work` borrows, once it is done. */
  lendDuring(work: () => void): void {
    const earlier = [...this.#lent].filter(([, { kind }]) => kind === 'storage').map(([buffer]) => buffer);
    work();
    this.reclaim('storage', earlier);
  }

  idOf(buffer: GPUBuffer): number | undefined {
    return this.#ids.get(buffer);
  }

  stats(): Pick<GpuMemoryStats, 'used' | 'peak' | 'pool'> {
    const { bytes, peak, pooledBytes, loans, hits } = this.#counts;
    // The pool never shrinks, so its peak is its size.
    const pool = { currentBytesAllocated: pooledBytes, peakBytesAllocated: pooledBytes };
    return { used: bytes, peak, pool: { ...pool, activeBuffers: this.#ids.size, hitRate: loans ? hits / loans : 0 } };
  }

  dispose(): void {
    for (const buffer of [...this.#ids.keys()]) this.destroy(buffer);
    this.#free.clear();
    this.#lent.clear();
    this.#counts.pooledBytes = 0;
  }
}
