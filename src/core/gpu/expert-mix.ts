import { VALUE_BYTES } from '../memory-budget.ts';
import type { ExpertsSpec } from '../model/graph/settings.ts';
import type { GpuExpert } from './expert-store.ts';
import { itemWorkgroups } from './geometry.ts';
import * as gpu from './operations.ts';
import type { KernelSite, ProductKernel, GpuTensor } from './operations.ts';

/** An expert that is used, and the rows of the tokens that chose it. */
export interface UsedExpert {
  expert: number;
  rows: number[];
  /** How many rows the uses before it have. */
  firstEntry: number;
}

/** `shares` is a router's output, [tokens, count]. The uses are in the experts' order, so that sums always are. */
export function usesOf(shares: Float32Array, count: number): UsedExpert[] {
  const uses: UsedExpert[] = [];
  let firstEntry = 0;
  for (let expert = 0; expert < count; expert++) {
    const rows: number[] = [];
    for (let row = 0; row * count < shares.length; row++) if (shares[row * count + expert] !== 0) rows.push(row);
    if (rows.length > 0) uses.push({ expert, rows, firstEntry });
    firstEntry += rows.length;
  }
  return uses;
}

interface MixInput {
  settings: ExpertsSpec;
  product: ProductKernel;
  input: GpuTensor;
  shares: GpuTensor;
  uses: UsedExpert[];
}

/** The sum of the experts' results. They are added one at a time, so only one need be on the GPU. */
export class ExpertMix {
  readonly #site: KernelSite;
  /** Only the finished sum is rounded to F16. */
  readonly #exactSite: KernelSite;
  readonly #mix: MixInput;
  readonly #choosers: GPUBuffer;
  readonly #sum: GpuTensor;

  constructor(site: KernelSite, mix: MixInput) {
    this.#site = site;
    this.#exactSite = gpu.unrounded(site);
    this.#mix = mix;
    this.#choosers = site.commands.upload(Uint32Array.from(mix.uses.flatMap(({ rows }) => rows)));
    this.#sum = gpu.newTensor(site, mix.input.rows, mix.input.width);
    site.commands.clear(this.#sum.buffer);
  }

  add({ expert, rows, firstEntry }: UsedExpert, { gate, up, down }: GpuExpert): void {
    const site = this.#exactSite;
    const { settings, product, input, shares } = this.#mix;
    const project = (values: GpuTensor, { matrix, bias }: GpuExpert['gate']): GpuTensor =>
      gpu.multiply(site, product, values, matrix, bias);
    site.commands.buffers.lendDuring(() => {
      const chosen = pickRows(site, input, rows);
      const results = project(gpu.activate(site, project(chosen, gate), settings, project(chosen, up)), down);
      const kernel = gpu.kernelFor(site, 'experts');
      site.commands.dispatch(
        kernel,
        itemWorkgroups(kernel.variant, rows.length * input.width),
        { rows: rows.length, width: input.width, first_entry: firstEntry, expert, experts: settings.count },
        { results: results.buffer, choosers: this.#choosers, shares: shares.buffer, output: this.#sum.buffer },
      );
    });
  }

  finish(): GpuTensor {
    return this.#site.roundToF16 ? gpu.scale(this.#site, this.#sum, 1) : this.#sum;
  }
}

/** `rows` ascend. Each run of neighbours is one copy. */
function pickRows(site: KernelSite, input: GpuTensor, rows: number[]): GpuTensor {
  if (rows.length === input.rows) return input;
  const output = gpu.newTensor(site, rows.length, input.width);
  const rowBytes = input.width * VALUE_BYTES;
  let start = 0;
  for (let end = 1; end <= rows.length; end++) {
    if (rows[end] === rows[end - 1] + 1) continue;
    site.commands.copy(input.buffer, rows[start] * rowBytes, output.buffer, start * rowBytes, (end - start) * rowBytes);
    start = end;
  }
  return output;
}
