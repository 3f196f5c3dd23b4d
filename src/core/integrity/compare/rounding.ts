// How much error a storage type explains. Everything here is a sum of squares over a run of values.
import { isQuantized, storageNoise } from '../../formats/dtypes.ts';

interface FloatRounding {
  /** One whole step, relative to the value, since some converters truncate. */
  step: number;
  /** The step near zero. */
  smallestStep: number;
}

const F32_ROUNDING: FloatRounding = { step: 2 ** -23, smallestStep: 2 ** -126 };
const FLOAT_ROUNDING: Record<string, FloatRounding> = {
  F16: { step: 2 ** -10, smallestStep: 2 ** -24 },
  BF16: { step: 2 ** -7, smallestStep: 2 ** -126 },
  F8_E4M3: { step: 2 ** -3, smallestStep: 2 ** -9 },
  F8_E5M2: { step: 2 ** -2, smallestStep: 2 ** -16 },
};

interface BlockRounding {
  /** How many values share a scale. */
  groupValues: number;
  /** How many steps a group's scale has, as a share of the block's largest. Infinity where it is an F16 of its own. */
  scaleSteps: number;
  /** The largest value, in units of the block's F16 scale. */
  reach: number;
}

const BLOCK_ROUNDING: Record<string, BlockRounding> = {
  Q4_0: { groupValues: 32, scaleSteps: Infinity, reach: 8 },
  Q4_1: { groupValues: 32, scaleSteps: Infinity, reach: 15 },
  Q5_0: { groupValues: 32, scaleSteps: Infinity, reach: 16 },
  Q5_1: { groupValues: 32, scaleSteps: Infinity, reach: 31 },
  Q8_0: { groupValues: 32, scaleSteps: Infinity, reach: 127 },
  IQ4_NL: { groupValues: 32, scaleSteps: Infinity, reach: 127 },
  IQ4_XS: { groupValues: 32, scaleSteps: 32, reach: 32 * 127 },
  Q2_K: { groupValues: 16, scaleSteps: 15, reach: 15 * 3 },
  Q3_K: { groupValues: 16, scaleSteps: 32, reach: 32 * 4 },
  Q4_K: { groupValues: 32, scaleSteps: 63, reach: 63 * 15 },
  Q5_K: { groupValues: 32, scaleSteps: 63, reach: 63 * 31 },
  Q6_K: { groupValues: 16, scaleSteps: 128, reach: 128 * 32 },
};

/** The RMS of the largest magnitude among 16 or 32 standard Gaussian values. */
const GAUSSIAN_PEAK: Record<number, number> = { 16: 2.13, 32: 2.39 };
const F16_SMALLEST_STEP = FLOAT_ROUNDING.F16.smallestStep;

/** A block type's error is an expectation, so it needs room; a float's is a bound, so it needs none. */
const BLOCK_MARGIN = { tensor: 1.5, segment: 3 };

export interface Rounding {
  /** How many times its share of the tensor's allowance one segment may be off by. */
  segmentMargin: number;
  /** The allowed squared error of `count` ordinary values whose squares sum to `energy`. */
  allowed(energy: number, count: number): number;
  /** The same from the values themselves. It is larger where a few large ones stretch the scale of their group. */
  allowedFor?(values: Float32Array): number;
}

/** `offset` is what the converter may have added before rounding, such as the 1 of Gemma's norms. */
export function roundingOf(dtype: string, offset = 0): Rounding {
  if (!isQuantized(dtype)) {
    const { step, smallestStep } = FLOAT_ROUNDING[dtype] ?? F32_ROUNDING;
    const floor = smallestStep + 2 * step * Math.abs(offset);
    return { segmentMargin: 1, allowed: (energy, count) => step * step * energy + floor * floor * count };
  }
  const noise = storageNoise(dtype) * BLOCK_MARGIN.tensor;
  return {
    segmentMargin: BLOCK_MARGIN.segment / BLOCK_MARGIN.tensor,
    allowed: (energy) => noise * noise * energy,
    allowedFor: (values) => blockError(BLOCK_ROUNDING[dtype], noise, values),
  };
}

function blockError({ groupValues, scaleSteps, reach }: BlockRounding, noise: number, values: Float32Array): number {
  let [peakSquares, blockPeak, energy] = [0, 0, 0];
  for (let first = 0; first < values.length; first += groupValues) {
    const end = Math.min(first + groupValues, values.length);
    let peak = 0;
    for (let index = first; index < end; index++) {
      peak = Math.max(peak, Math.abs(values[index]));
      energy += values[index] * values[index];
    }
    peakSquares += peak * peak * (end - first);
    blockPeak = Math.max(blockPeak, peak);
  }
  const fromCodes = (noise / GAUSSIAN_PEAK[groupValues]) ** 2 * peakSquares;
  const fromGroupScales = (blockPeak / scaleSteps / 3) ** 2 * values.length;
  // Tiny values, as in the rows of unused tokens, have a scale that F16 rounds coarsely or to zero.
  const fromUnderflow = Math.min(2 * energy, ((F16_SMALLEST_STEP * reach) / 2) ** 2 * values.length);
  return fromCodes + fromGroupScales + fromUnderflow;
}

/** Where both sides were rounded from an original that neither holds. */
export function combineRoundings(one: Rounding, other: Rounding): Rounding {
  return {
    segmentMargin: Math.max(one.segmentMargin, other.segmentMargin),
    allowed: (energy, count) => one.allowed(energy, count) + other.allowed(energy, count),
    allowedFor: (values) => (one.allowedFor?.(values) ?? 0) + (other.allowedFor?.(values) ?? 0),
  };
}
