import { BUDGET } from '../memory-budget.ts';
import type { Weight } from '../model/weight.ts';
import { advance, type Task } from '../task.ts';
import type { Commands, Encoding } from './commands.ts';
import type { GpuStats } from './engine-types.ts';
import { ExpertStore } from './expert-store.ts';
import type { Need } from './weight-needs.ts';
import { mostMatrixBytes, uploadMatrix, uploadMatrixRows, uploadVector, type GpuMatrix } from './weights.ts';

/** The weights of a model's networks on the GPU. A weight that they share is there once. */
export class GpuParameters {
  readonly experts: ExpertStore;
  readonly #commands: Commands;
  readonly #matrices = new Map<Weight, GpuMatrix>();
  readonly #vectors = new Map<Weight, GPUBuffer>();
  readonly #streamed = new Set<Weight>();
  #room: number;

  /** Past `maxMatrixBytes`, a matrix does not stay on the GPU. */
  constructor(commands: Commands, maxExpertBytes?: number, maxMatrixBytes = Infinity) {
    this.#commands = commands;
    this.#room = maxMatrixBytes;
    this.experts = new ExpertStore(commands, maxExpertBytes);
  }

  async load(needs: Pick<Need, 'weight' | 'kind'>[], task: Task = {}): Promise<void> {
    const early = needs.filter(({ kind }) => kind !== 'expert');
    for (const [done, { weight, kind }] of early.entries()) {
      advance(task, { label: 'Loading weights onto the GPU', done, total: early.length, unit: 'items' });
      if (kind === 'matrix' && !this.#matrices.has(weight)) {
        await this.#loadMatrix(weight);
      } else if (kind === 'vector' && !this.#vectors.has(weight)) {
        this.#vectors.set(weight, await uploadVector(this.#commands, weight));
      }
    }
  }

  /** A table of positions is small, and is read beside that of the tokens. */
  async #loadMatrix(weight: Weight): Promise<void> {
    const bytes = mostMatrixBytes(weight);
    if (bytes > this.#room && weight.name !== 'embed_positions.weight') {
      this.#streamed.add(weight);
      return;
    }
    this.#room -= bytes;
    this.#matrices.set(weight, await uploadMatrix(this.#commands, weight));
  }

  isStreamed(weight: Weight): boolean {
    return this.#streamed.has(weight);
  }

  /** Puts the rows of a matrix on the GPU some at a time, for as long as the work that `use` encodes takes. */
  *stream(
    weight: Weight,
    use: (part: GpuMatrix) => void,
    isNeeded: (firstRow: number, endRow: number) => boolean = () => true,
  ): Encoding {
    const commands = this.#commands;
    const partRows = Math.max(1, Math.floor((BUDGET.chunk * weight.rows) / mostMatrixBytes(weight)));
    for (let first = 0; first < weight.rows; first += partRows) {
      const count = Math.min(partRows, weight.rows - first);
      if (!isNeeded(first, first + count)) continue;
      const uploaded: GpuMatrix[] = [];
      yield async () => uploaded.push(await uploadMatrixRows(commands, weight, first, count));
      const [part] = uploaded;
      use(part);
      yield () => part.parts.forEach(({ buffer }) => commands.buffers.destroy(buffer));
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
