import { FaultlineError } from '../errors.ts';
import type { Network } from '../model/model.ts';
import { LAYER_NORMS } from '../model/spec.ts';
import { requireWeight, type Weight } from '../model/weight.ts';
import { advance, type Task } from '../task.ts';
import { FLOAT_BYTES } from './buffers.ts';
import type { Commands } from './commands.ts';
import type { GpuStats } from './engine-types.ts';
import { uploadMatrix, uploadVector, type GpuMatrix } from './weights.ts';

/** A weight that a network reads, and the shape that its spec implies. A null is any size. */
interface Need {
  weight: Weight;
  kind: 'matrix' | 'vector';
  rows: number | null;
  columns: number;
}

function listNeeds({ spec, weights }: Network): Need[] {
  const { hiddenSize, intermediateSize, headDim, vocabSize } = spec;
  const [queryWidth, kvWidth] = [spec.numHeads * headDim, spec.numKvHeads * headDim];
  const needs: Need[] = [];
  const need = (prefix: string, kind: Need['kind'], rows: number | null, columns: number): void => {
    needs.push({ weight: requireWeight(weights, `${prefix}.weight`), kind, rows, columns });
    const bias = weights.get(`${prefix}.bias`);
    if (bias) needs.push({ weight: bias, kind: 'vector', rows: 1, columns: kind === 'vector' ? columns : (rows ?? 0) });
  };

  need('embed_tokens', 'matrix', vocabSize, hiddenSize);
  if (spec.learnedPositions) need('embed_positions', 'matrix', null, hiddenSize);
  for (const [index, layer] of spec.layers.entries()) {
    const prefix = `layers.${index}`;
    for (const name of LAYER_NORMS.filter((norm) => layer.norms[norm])) {
      need(`${prefix}.${name}`, 'vector', 1, name === 'q_norm' || name === 'k_norm' ? headDim : hiddenSize);
    }
    need(`${prefix}.q_proj`, 'matrix', queryWidth, hiddenSize);
    need(`${prefix}.k_proj`, 'matrix', kvWidth, hiddenSize);
    need(`${prefix}.v_proj`, 'matrix', kvWidth, hiddenSize);
    need(`${prefix}.o_proj`, 'matrix', hiddenSize, queryWidth);
    if (layer.ffn.gated) need(`${prefix}.gate_proj`, 'matrix', intermediateSize, hiddenSize);
    need(`${prefix}.up_proj`, 'matrix', intermediateSize, hiddenSize);
    need(`${prefix}.down_proj`, 'matrix', hiddenSize, intermediateSize);
  }
  if (spec.finalNorm) need('final_norm', 'vector', 1, hiddenSize);
  if (!spec.tiedHead) need('lm_head', 'matrix', vocabSize, hiddenSize);
  return needs;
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

  /** `prefix` is a weight's name without `.weight`. */
  matrix(network: Network, prefix: string): GpuMatrix {
    return this.#matrices.get(requireWeight(network.weights, `${prefix}.weight`)) as GpuMatrix;
  }

  vector(network: Network, prefix: string): GPUBuffer {
    return this.#vectors.get(requireWeight(network.weights, `${prefix}.weight`)) as GPUBuffer;
  }

  /** Zeros where the model has no such bias, so that kernels need no branch. */
  bias(network: Network, prefix: string, length: number): GPUBuffer {
    const weight = network.weights.get(`${prefix}.bias`);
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
