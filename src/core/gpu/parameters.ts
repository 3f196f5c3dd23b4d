import type { Weight } from '../model/weight.ts';
import { advance, type Task } from '../task.ts';
import type { Commands } from './commands.ts';
import type { GpuStats } from './engine-types.ts';
import { ExpertStore } from './expert-store.ts';
import type { Need } from './weight-needs.ts';
import { uploadMatrix, uploadVector, type GpuMatrix } from './weights.ts';

/** The weights of a model's networks on the GPU. A weight that they share is there once. */
export class Parameters {
  readonly experts: ExpertStore;
  readonly #commands: Commands;
  readonly #matrices = new Map<Weight, GpuMatrix>();
  readonly #vectors = new Map<Weight, GPUBuffer>();

  constructor(commands: Commands, maxExpertBytes?: number) {
    this.#commands = commands;
    this.experts = new ExpertStore(commands, maxExpertBytes);
  }

  async load(needs: Pick<Need, 'weight' | 'kind'>[], task: Task = {}): Promise<void> {
    const early = needs.filter(({ kind }) => kind !== 'expert');
    for (const [done, { weight, kind }] of early.entries()) {
      advance(task, { label: 'Loading weights onto the GPU', done, total: early.length, unit: 'items' });
      if (kind === 'matrix' && !this.#matrices.has(weight)) {
        this.#matrices.set(weight, await uploadMatrix(this.#commands, weight));
      } else if (kind === 'vector' && !this.#vectors.has(weight)) {
        this.#vectors.set(weight, await uploadVector(this.#commands, weight));
      }
    }
  }

  matrix(weight: Weight): GpuMatrix {
    return this.#matrices.get(weight) as GpuMatrix;
  }

  vector(weight: Weight): GPUBuffer {
    return this.#vectors.get(weight) as GPUBuffer;
  }

  /** Zeros where the model has no such bias, so that kernels need no branch. */
  bias(weight: Weight | undefined, length: number): GPUBuffer {
    return weight ? this.vector(weight) : this.#commands.filled(0, length);
  }

  /** Ones where the model has no such weight. */
  factors(weight: Weight | undefined, length: number): GPUBuffer {
    return weight ? this.vector(weight) : this.#commands.filled(1, length);
  }

  stats(): Pick<GpuStats, 'widened' | 'split'> & { bytes: number } {
    const matrices = [...this.#matrices, ...this.experts.layouts];
    const buffers = [
      ...[...this.#matrices.values()].flatMap(({ parts }) => parts.map(({ buffer }) => buffer)),
      ...this.#vectors.values(),
    ];
    return {
      widened: matrices
        .filter(([{ stored }, { dtype }]) => dtype !== stored.dtype)
        .map(([{ name, stored }]) => ({ name, from: stored.dtype })),
      split: matrices
        .filter(([, { parts }]) => parts.length > 1)
        .map(([{ name }, { parts }]) => ({ name, parts: parts.length })),
      bytes: buffers.reduce((sum, buffer) => sum + buffer.size, this.experts.stats().bytes),
    };
  }
}
