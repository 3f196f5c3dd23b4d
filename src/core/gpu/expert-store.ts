import { VALUE_BYTES } from '../memory-budget.ts';
import type { matricesOfExpert, Weight } from '../model/weight.ts';
import type { Commands } from './commands.ts';
import type { ExpertStats } from './engine-types.ts';
import { mostMatrixBytes, uploadMatrix, uploadVector, type GpuMatrix } from './weights.ts';

/** WebGPU does not tell how much memory an adapter has. */
const DEFAULT_BUDGET = 2 * 2 ** 30;

interface Projection {
  matrix: GpuMatrix;
  bias: GPUBuffer;
}

export type GpuExpert = Record<'gate' | 'up' | 'down', Projection>;

/** One expert's weights: each matrix, with any bias. */
type ExpertWeights = ReturnType<typeof matricesOfExpert>;

interface Held {
  expert: GpuExpert;
  /** Its own, so not the zeros that stand for a bias. */
  buffers: GPUBuffer[];
}

/** The experts on the GPU. Each is read when it is chosen, and those longest unused make room for it. */
export class ExpertStore {
  /** How each matrix that was ever uploaded was held. */
  readonly layouts = new Map<Weight, GpuMatrix>();
  readonly #commands: Commands;
  readonly #maxBytes: number;
  /** Longest unused first. A patch may give decode steps other weights, so the key names all of an expert's. */
  readonly #held = new Map<string, Held>();
  readonly #ids = new Map<Weight, number>();
  #bytes = 0;
  #uploads = 0;

  constructor(commands: Commands, maxBytes = DEFAULT_BUDGET) {
    this.#commands = commands;
    this.#maxBytes = maxBytes;
  }

  /** The expert, if it is held. This counts as a use. */
  find(weights: ExpertWeights): GpuExpert | undefined {
    const key = this.#keyOf(weights);
    const held = this.#held.get(key);
    if (held && this.#held.delete(key)) this.#held.set(key, held);
    return held?.expert;
  }

  /** It may drop any other expert, so all that uses them must have been submitted. */
  async upload(weights: ExpertWeights): Promise<GpuExpert> {
    const commands = this.#commands;
    const projections = [weights.gate, weights.up, weights.down];
    const sizes = projections.map(([matrix, bias]) => mostMatrixBytes(matrix) + (bias?.columns ?? 0) * VALUE_BYTES);
    this.#makeRoom(sizes.reduce((sum, size) => sum + size));

    const buffers: GPUBuffer[] = [];
    const uploaded: Projection[] = [];
    for (const [weight, biasWeight] of projections) {
      const matrix = await uploadMatrix(commands, weight);
      const bias = await (biasWeight
        ? uploadVector(commands, biasWeight)
        : commands.run(() => commands.filled(0, weight.rows)));
      buffers.push(...matrix.parts.map(({ buffer }) => buffer), ...(biasWeight ? [bias] : []));
      uploaded.push({ matrix, bias });
      this.layouts.set(weight, matrix);
    }
    const [gate, up, down] = uploaded;
    const expert = { gate, up, down };
    this.#held.set(this.#keyOf(weights), { expert, buffers });
    this.#bytes += bytesOf(buffers);
    this.#uploads++;
    return expert;
  }

  stats(): ExpertStats {
    return { held: this.#held.size, bytes: this.#bytes, maxBytes: this.#maxBytes, uploads: this.#uploads };
  }

  #makeRoom(bytes: number): void {
    for (const [key, { buffers }] of this.#held) {
      if (this.#bytes + bytes <= this.#maxBytes) return;
      this.#held.delete(key);
      this.#bytes -= bytesOf(buffers);
      for (const buffer of buffers) this.#commands.buffers.destroy(buffer);
    }
  }

  #keyOf({ gate, up, down }: ExpertWeights): string {
    const weights = [...gate, ...up, ...down];
    for (const weight of weights) if (!this.#ids.has(weight)) this.#ids.set(weight, this.#ids.size);
    return weights.map((weight) => this.#ids.get(weight)).join();
  }
}

function bytesOf(buffers: GPUBuffer[]): number {
  return buffers.reduce((sum, { size }) => sum + size, 0);
}
