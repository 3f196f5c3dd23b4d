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
  IQ3_S: { groupValues: 32, scaleSteps: 16, reach: 31 * 15 },
  IQ3_XXS: { groupValues: 32, scaleSteps: 16, reach: 8 * 62 },
  IQ2_S: { groupValues: 16, scaleSteps: 16, reach: 4 * 43 },
  IQ2_XS: { groupValues: 16, scaleSteps: 16, reach: 4 * 43 },
  IQ2_XXS: { groupValues: 32, scaleSteps: 16, reach: 4 * 43 },
  IQ1_M: { groupValues: 16, scaleSteps: 8, reach: 15 },
  IQ1_S: { groupValues: 32, scaleSteps: 8, reach: 15 },
  // Its scales are FP8, whose smallest step is 2 ** 15 of F16's.
  NVFP4: { groupValues: 16, scaleSteps: Infinity, reach: 2 ** 15 },
};

/** Any other type has a scale of full range for each group. */
const OWN_SCALES: BlockRounding = { groupValues: 32, scaleSteps: Infinity, reach: 0 };

/** The RMS of the largest magnitude among 16 or 32 standard Gaussian values. */
const GAUSSIAN_PEAK: Record<number, number> = { 16: 2.13, 32: 2.39 };
const F16_SMALLEST_STEP = FLOAT_ROUNDING.F16.smallestStep;

/** A block type's error is an expectation, so it needs room; a float's is a bound, so it needs none. */
const BLOCK_MARGIN = { tensor: 1.5, segment: 3 };

/** With an importance matrix, llama.cpp may cut an outlier in an unimportant column by up to this share. */
const CLIPPED_SHARE = 0.6;
/** However coarse the type, no margin excuses the loss of this share of a segment's energy. */
const ALMOST_ALL = 0.98;
/** Under two bits, a group's largest value would excuse more than that. */
const COARSE = 0.6;

export interface Rounding {
  /** The allowed squared error of `count` ordinary values whose squares sum to `energy`. */
  allowed(energy: number, count: number): number;
  /** Block types only: a closer look at a segment that is further off than that. */
  judge?(values: Float32Array): SegmentAllowance;
  /** Where the type is not stated: a closer look at a row with a segment past its limit. */
  excusesRow?(found: Float32Array, expected: Float32Array): boolean;
}

interface SegmentAllowance {
  /** Its share of the tensor's allowance. It is larger where a few large values stretch the scale of their group. */
  allowed: number;
  /** What it may be off by on its own. */
  limit: number;
}

/** `offset` is what the converter may have added before rounding, such as the 1 of Gemma's norms. */
export function roundingOf(dtype: string, offset = 0): Rounding {
  if (!isQuantized(dtype)) {
    const { step, smallestStep } = FLOAT_ROUNDING[dtype] ?? F32_ROUNDING;
    const floor = smallestStep + 2 * step * Math.abs(offset);
    return { allowed: (energy, count) => step * step * energy + floor * floor * count };
  }
  // The coarsest types lose most of a weight that was not trained for them, and still less than all.
  const noise = Math.min(storageNoise(dtype) * BLOCK_MARGIN.tensor, Math.sqrt(ALMOST_ALL));
  return { allowed: (energy) => noise * noise * energy, judge: (values) => judgeBlocks(dtype, noise, values) };
}

function judgeBlocks(dtype: string, noise: number, values: Float32Array): SegmentAllowance {
  const { groupValues, scaleSteps, reach } = BLOCK_ROUNDING[dtype] ?? OWN_SCALES;
  let peakSquares = 0;
  let blockPeak = 0;
  let energy = 0;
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
  const fromUnderflow = ((F16_SMALLEST_STEP * reach) / 2) ** 2 * values.length;
  const fromSteps = Math.max(noise * noise * energy, fromCodes + fromGroupScales);
  const allowed = (noise > COARSE ? Math.min(fromSteps, ALMOST_ALL * energy) : fromSteps) + fromUnderflow;
  const fromClipping = dtype === 'Q8_0' ? 0 : (CLIPPED_SHARE * blockPeak) ** 2;
  const limit = allowed * (BLOCK_MARGIN.segment / BLOCK_MARGIN.tensor) ** 2 + fromClipping;
  return { allowed, limit: Math.max(allowed, Math.min(limit, ALMOST_ALL * energy)) };
}

/** Where both sides were rounded from an original that neither holds. */
export function combineRoundings(one: Rounding, other: Rounding): Rounding {
  const allowed: Rounding['allowed'] = (energy, count) => one.allowed(energy, count) + other.allowed(energy, count);
  if (!one.judge && !other.judge) return { allowed };
  return {
    allowed,
    judge(values) {
      const [first, second] = [one, other].map((side) => side.judge?.(values) ?? { allowed: 0, limit: 0 });
      return { allowed: first.allowed + second.allowed, limit: first.limit + second.limit };
    },
  };
}
