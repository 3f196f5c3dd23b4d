import { simd } from '../../compute/simd/module.ts';
import { CHUNK_VALUES } from '../../formats/decode/simd.ts';
import type { NormSpec } from '../../model/graph/settings.ts';
import { readWhole } from '../../model/weight.ts';
import { mapInChunks, placeOperand } from '../in-chunks.ts';
import type { CpuOperation } from '../operation.ts';

export const norm: CpuOperation<'norm'> = {
  roundings: 2,
  async run({ settings, width, headDim, weights: [weight, bias] }, [input]) {
    const factors = weight ? await readWhole(weight) : new Float32Array(headDim ?? width).fill(1);
    return normalizeFast(input, settings, factors, bias ? await readWhole(bias) : null);
  },
};

/** Normalizes each run of `weight.length` values: a token's row, or one head of it. */
export function normalize(
  input: Float32Array,
  norm: NormSpec,
  weight: Float32Array,
  bias: Float32Array | null,
): Float32Array {
  const width = weight.length;
  const output = new Float32Array(input.length);
  for (let start = 0; start < input.length; start += width) {
    let mean = 0;
    if (norm.kind === 'layer') {
      for (let dim = 0; dim < width; dim++) mean += input[start + dim] / width;
    }
    let squares = 0;
    for (let dim = 0; dim < width; dim++) squares += (input[start + dim] - mean) * (input[start + dim] - mean);
    const scale = 1 / Math.sqrt(squares / width + norm.epsilon);
    for (let dim = 0; dim < width; dim++) {
      const normalized = (input[start + dim] - mean) * scale;
      output[start + dim] = normalized * (weight[dim] + norm.weightOffset) + (bias ? bias[dim] : 0);
    }
  }
  return output;
}

/** In SIMD for the usual RMSNorm, and as precise. */
export function normalizeFast(
  input: Float32Array,
  norm: NormSpec,
  weight: Float32Array,
  bias: Float32Array | null,
): Float32Array {
  const width = weight.length;
  const fits = width % 4 === 0 && width <= CHUNK_VALUES && input.length % width === 0;
  if (!fits || norm.kind === 'layer' || bias) return normalize(input, norm, weight, bias);
  const factors = placeOperand(weight);
  const kernel = (address: number, count: number): void =>
    simd().kernels.normalizeRms(address, count, factors, width, norm.weightOffset, norm.epsilon);
  return mapInChunks(input, kernel, width);
}
