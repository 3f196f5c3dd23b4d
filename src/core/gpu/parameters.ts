import { FaultlineError } from '../errors.ts';
import type { Network } from '../model/model.ts';
import { weightsOf, type Weight } from '../model/weight.ts';
import { advance, type Task } from '../task.ts';
import { FLOAT_BYTES } from './buffers.ts';
import type { Commands } from './commands.ts';
import type { GpuStats } from './engine-types.ts';
import { uploadMatrix, uploadVector, type GpuMatrix } from './weights.ts';

/** A weight that a network reads, and the shape that its stage implies. A null is any size. */
interface Need {
  weight: Weight;
  kind: 'matrix' | 'vector';
  rows: number | null;
  columns: number;
}

function listNeeds({ spec, weights }: Network): Need[] {
  const widths = new Map(spec.stages.map(({ name, width }) => [name, width]));
  return spec.stages.flatMap((stage) =>
    weightsOf(stage, weights).map((weight, index): Need => {
      const { operation, width, headDim, inputs } = stage;
      if (operation === 'embed')
        return { weight, kind: 'matrix', rows: index === 0 ? spec.vocabSize : null, columns: width };
      if (operation === 'linear' && index === 0) {
        return { weight, kind: 'matrix', rows: width, columns: widths.get(inputs[0]) as number };
      }
      return { weight, kind: 'vector', rows: 1, columns: operation === 'norm' ? (headDim ?? width) : width };
    }),
  );
}

/** A kernel that read past a buffer's end would give wrong values and no error. */
function requireShape({ weight, rows, columns }: Need): void {
  if (weight.columns === columns && (rows === null || weight.rows === rows)) return;
  const shapes = `[${weight.rows}, ${weight.columns}], but the model's settings need [${rows ?? 'any'}, ${columns}]`;
  throw new FaultlineError('shape-mismatch', `${weight.name} is ${shapes}. Run "faultline check" on the model.`, {
    tensor: weight.name,
  });
}

/** The weights of a model's networks on the GPU. A weight that they share is there once. */
export class Parameters {
  readonly #commands: Commands;
  readonly #matrices = new Map<Weight, GpuMatrix>();
  readonly #vectors = new Map<Weight, GPUBuffer>();
  readonly #zeros = new Map<number, GPUBuffer>();

  constructor(commands: Commands) {
    this.#commands = commands;
  }

  async load(networks: Network[], task: Task): Promise<void> {
    const needs = networks.flatMap(listNeeds);
    needs.forEach(requireShape);
    for (const [done, { weight, kind }] of needs.entries()) {
      advance(task, { label: 'Loading weights onto the GPU', done, total: needs.length, unit: 'items' });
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
    if (weight) return this.#vectors.get(weight) as GPUBuffer;
    const zeros = this.#zeros.get(length) ?? this.#commands.buffers.create('storage', length * FLOAT_BYTES, 'no bias');
    this.#zeros.set(length, zeros);
    return zeros;
  }

  stats(): Pick<GpuStats, 'widened' | 'split'> & { bytes: number } {
    const matrices = [...this.#matrices];
    const buffers = [
      ...matrices.flatMap(([, { parts }]) => parts.map(({ buffer }) => buffer)),
      ...this.#vectors.values(),
    ];
    return {
      widened: matrices
        .filter(([{ stored }, { dtype }]) => dtype !== stored.dtype)
        .map(([{ name, stored }]) => ({ name, from: stored.dtype })),
      split: matrices
        .filter(([, { parts }]) => parts.length > 1)
        .map(([{ name }, { parts }]) => ({ name, parts: parts.length })),
      bytes: buffers.reduce((sum, buffer) => sum + buffer.size, 0),
    };
  }
}
