import { VALUE_BYTES } from '../memory-budget.ts';
import { Buffers, MAP_READ } from './buffers.ts';
import { guarded } from './failures.ts';
import { PassTimer } from './pass-timer.ts';
import type { Kernel } from './pipelines.ts';

/** GRID_WIDTH in common.wgsl. */
const GRID_WIDTH = 4096;
/** Each dispatch's `Params` gets a slot of one uniform buffer. */
const PARAM_SLOT_BYTES = 256;
const PARAM_SLOTS = 8192;
const READBACK_PAGE_BYTES = 1 << 18;
const MAX_CACHED_BIND_GROUPS = 20_000;

interface CommandOptions {
  maxBindingBytes?: number;
  timestamps?: boolean;
  /** Whether to zero each output first, so that a kernel that skips values cannot show an earlier result there. */
  clearOutputs?: boolean;
}

/**
 * Encodes work that has to wait for the GPU on the way. At each yield, all that came before is run and its reads are
 * delivered. Then whatever was yielded is done, and may run commands of its own.
 */
export type Encoding<T = void> = Generator<(() => unknown) | undefined, T, void>;

/** One mappable buffer, filled by several reads. */
interface ReadbackPage {
  buffer: GPUBuffer;
  used: number;
  reads: { offset: number; bytes: number; deliver: (data: ArrayBuffer) => void }[];
}

/** Encodes dispatches, copies and reads, and runs them under error scopes. */
export class Commands {
  readonly device: GPUDevice;
  readonly buffers: Buffers;
  readonly timer: PassTimer | null;
  readonly counts = { submits: 0, readbacks: 0, largestDispatch: 0 };
  /** See CommandOptions. */
  clearOutputs: boolean;
  readonly #paramBuffer: GPUBuffer;
  readonly #params = new DataView(new ArrayBuffer(PARAM_SLOTS * PARAM_SLOT_BYTES));
  readonly #bindGroups = new Map<string, GPUBindGroup>();
  readonly #filled = new Map<string, GPUBuffer>();
  #slots = 0;
  #encoder: GPUCommandEncoder | null = null;
  #pass: GPUComputePassEncoder | null = null;
  #pages: ReadbackPage[] = [];

  static open(device: GPUDevice, options: CommandOptions): Promise<Commands> {
    return guarded(device, () => new Commands(device, options));
  }

  private constructor(device: GPUDevice, options: CommandOptions) {
    this.device = device;
    this.buffers = new Buffers(device, options.maxBindingBytes);
    const timed = options.timestamps && device.features.has('timestamp-query');
    this.timer = timed ? new PassTimer(device, this.buffers) : null;
    this.clearOutputs = options.clearOutputs ?? false;
    this.#paramBuffer = this.buffers.create('uniform', this.#params.byteLength);
  }

  /** Submits what `encode` encodes, waits for the GPU, and delivers the reads. The methods below belong inside it. */
  async run<T>(encode: () => T): Promise<T> {
    try {
      const result = await guarded(this.device, async () => {
        const encoded = encode();
        this.submit();
        const mapped = this.#pages.map(({ buffer }) => buffer.mapAsync(MAP_READ));
        await Promise.all([this.device.queue.onSubmittedWorkDone(), ...mapped]);
        return encoded;
      });
      if (this.#pages.length > 0) this.counts.readbacks++;
      for (const { buffer, reads } of this.#pages) {
        const mapped = buffer.getMappedRange();
        for (const { offset, bytes, deliver } of reads) deliver(mapped.slice(offset, offset + bytes));
      }
      return result;
    } finally {
      for (const { buffer } of this.#pages) if (buffer.mapState !== 'unmapped') buffer.unmap();
      this.buffers.reclaim('readback');
      this.timer?.discard();
      this.#pages = [];
      this.#encoder = null;
      this.#pass = null;
      this.#slots = 0;
    }
  }

  async runInSteps<T>(encoding: Encoding<T>): Promise<T> {
    for (;;) {
      const step = await this.run(() => encoding.next());
      if (step.done) return step.value;
      await step.value?.();
    }
  }

  /** Room for a kernel's result, until `buffers.reclaim('storage')`. */
  output(bytes: number): GPUBuffer {
    const buffer = this.buffers.borrow('storage', bytes);
    if (this.clearOutputs) this.clear(buffer);
    return buffer;
  }

  clear(buffer: GPUBuffer): void {
    this.#outsidePass().clearBuffer(buffer);
  }

  /** `length` copies of one value, which last and are shared. */
  filled(value: number, length: number): GPUBuffer {
    const key = `${length} times ${value}`;
    const known = this.#filled.get(key);
    if (known) return known;
    const buffer = this.buffers.create('storage', length * VALUE_BYTES, key);
    this.write(buffer, 0, new Float32Array(length).fill(value));
    this.#filled.set(key, buffer);
    return buffer;
  }

  /** A copy of host data, until `buffers.reclaim('upload')`. */
  upload(data: Float32Array | Uint32Array): GPUBuffer {
    const buffer = this.buffers.borrow('upload', data.byteLength);
    this.write(buffer, 0, data);
    return buffer;
  }

  write(buffer: GPUBuffer, offset: number, data: ArrayBufferView): void {
    // Dawn for Node takes no view of shared memory.
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    this.device.queue.writeBuffer(buffer, offset, data.buffer instanceof ArrayBuffer ? bytes : bytes.slice());
  }

  dispatch(
    kernel: Kernel,
    workgroups: number,
    params: Record<string, number>,
    storage: Record<string, GPUBuffer>,
  ): void {
    if (this.#slots === PARAM_SLOTS || (!this.#pass && this.timer?.isFull)) this.submit();
    const slot = this.#slots++ * PARAM_SLOT_BYTES;
    for (const [index, { name, type }] of kernel.params.entries()) {
      if (!(name in params)) throw new Error(`The ${kernel.use.operation} kernel was given no ${name}.`);
      if (type === 'f32') this.#params.setFloat32(slot + 4 * index, params[name], true);
      else this.#params.setInt32(slot + 4 * index, params[name], true);
    }
    const timer = this.timer;
    this.#pass ??= this.#outsidePass().beginComputePass(timer ? { timestampWrites: timer.nextPass() } : {});
    this.#pass.setPipeline(kernel.pipeline);
    this.#pass.setBindGroup(0, this.#bindGroup(kernel, storage), [slot]);
    this.#pass.dispatchWorkgroups(Math.min(workgroups, GRID_WIDTH), Math.ceil(workgroups / GRID_WIDTH));
    kernel.use.dispatches++;
    this.counts.largestDispatch = Math.max(this.counts.largestDispatch, workgroups);
  }

  copy(source: GPUBuffer, sourceOffset: number, target: GPUBuffer, targetOffset: number, bytes: number): void {
    this.#outsidePass().copyBufferToBuffer(source, sourceOffset, target, targetOffset, bytes);
  }

  /** Reads the start of a buffer as it is at this point of the work. Reads are delivered in order. */
  read(source: GPUBuffer, bytes: number, deliver: (data: ArrayBuffer) => void): void {
    let page = this.#pages.at(-1);
    if (!page || page.used + bytes > page.buffer.size) {
      page = { buffer: this.buffers.borrow('readback', Math.max(bytes, READBACK_PAGE_BYTES)), used: 0, reads: [] };
      this.#pages.push(page);
    }
    this.copy(source, 0, page.buffer, page.used, bytes);
    page.reads.push({ offset: page.used, bytes, deliver });
    page.used += bytes;
  }

  /** Hands what has been encoded to the GPU, without waiting for it. */
  submit(): void {
    if (!this.#encoder) return;
    const encoder = this.#outsidePass();
    const times = this.timer?.resolve(encoder);
    if (times) this.read(times.buffer, times.bytes, (data) => this.timer?.add(data));
    this.write(this.#paramBuffer, 0, new Uint8Array(this.#params.buffer, 0, this.#slots * PARAM_SLOT_BYTES));
    this.device.queue.submit([encoder.finish()]);
    this.#encoder = null;
    this.#slots = 0;
    this.counts.submits++;
  }

  dispose(): void {
    this.#bindGroups.clear();
    this.timer?.dispose();
    this.buffers.dispose();
  }

  #outsidePass(): GPUCommandEncoder {
    this.#pass?.end();
    this.#pass = null;
    return (this.#encoder ??= this.device.createCommandEncoder());
  }

  /** Decode steps bind the same buffers each time, and making a bind group costs more than a dispatch. */
  #bindGroup(kernel: Kernel, storage: Record<string, GPUBuffer>): GPUBindGroup {
    const buffers = kernel.storage.map(({ name }) => storage[name]);
    const key = `${kernel.use.operation} ${buffers.map((buffer) => this.buffers.idOf(buffer)).join()}`;
    const known = this.#bindGroups.get(key);
    if (known) return known;
    const resources = [{ buffer: this.#paramBuffer, size: PARAM_SLOT_BYTES }, ...buffers.map((buffer) => ({ buffer }))];
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    const group = this.device.createBindGroup({ layout: kernel.layout, entries });
    if (this.#bindGroups.size === MAX_CACHED_BIND_GROUPS) this.#bindGroups.clear();
    this.#bindGroups.set(key, group);
    return group;
  }
}
