// The types of matrices whose scales are tensors of their own, such as "GPTQ int4 g128" or "scaled fp8". They have
// lower case in them, so no file can claim one for a tensor.

const SCALED_TYPE = /^[\w-]+ (?:int([1-8])|(fp4|fp8|fp8-e5m2))(?: g(\d+))?$/;
const FLOAT_NOISE: Record<string, number> = { fp4: 0.115, fp8: 0.0265, 'fp8-e5m2': 0.053 };
/** Groups of 16 have scales of eight bits, where others have powers of two. */
const FINE_FP4_NOISE = 0.095;
/** For one scale a row. */
const TYPICAL_ROW = 4096;

export function isScaledType(dtype: string): boolean {
  return SCALED_TYPE.test(dtype);
}

/** The relative RMS error of rounding Gaussian weights to it. Undefined for any other type. */
export function scaledTypeNoise(dtype: string): number | undefined {
  const match = SCALED_TYPE.exec(dtype);
  if (!match) return undefined;
  const [, bits, float, group = TYPICAL_ROW] = match;
  if (float) return float === 'fp4' && group === '16' ? FINE_FP4_NOISE : FLOAT_NOISE[float];
  // The range of n Gaussian values, in standard deviations: 4.1 for 32, and 5.2 for 128.
  const range = 2 * Math.sqrt(2 * Math.log(Math.max(4, Number(group)))) - 1.1;
  return Math.min(0.6, range / (2 ** Number(bits) - 1) / Math.sqrt(12));
}
