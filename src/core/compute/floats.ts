/** The largest finite F16. Anything from 65520 up rounds to infinity. */
export const F16_MAX = 65504;

const F16_MIN_NORMAL = 2 ** -14;
const F16_SUBNORMAL_STEP = 2 ** -24;

const asFloat = new Float32Array(1);
const asBits = new Uint32Array(asFloat.buffer);

export function f16ToF32(bits: number): number {
  const sign = bits & 0x8000;
  const exponent = (bits >>> 10) & 0x1f;
  const fraction = bits & 0x3ff;
  if (exponent === 0) return (sign ? -fraction : fraction) * F16_SUBNORMAL_STEP;
  const wideExponent = exponent === 0x1f ? 0xff : exponent + 112;
  asBits[0] = (sign << 16) | (wideExponent << 23) | (fraction << 13);
  return asFloat[0];
}

/** The bits of the nearest F16, ties to even. */
export function f32ToF16(value: number): number {
  asFloat[0] = value;
  const sign = (asBits[0] >>> 16) & 0x8000;
  const magnitude = asBits[0] & 0x7fffffff;
  if (magnitude > 0x7f800000) return 0x7e00;
  if (magnitude >= 0x477ff000) return sign | 0x7c00;
  if (Math.abs(asFloat[0]) < F16_MIN_NORMAL) {
    // F32 values from 0.5 to 1 are one subnormal F16 step apart, so this sum does the rounding.
    asFloat[0] = Math.abs(asFloat[0]) + 0.5;
    return sign | (asBits[0] - 0x3f000000);
  }
  const rebiased = magnitude - (112 << 23);
  return sign | ((rebiased + 0xfff + ((rebiased >>> 13) & 1)) >>> 13);
}

export function bf16ToF32(bits: number): number {
  asBits[0] = bits << 16;
  return asFloat[0];
}

/** The bits of the nearest BF16, ties to even. */
export function f32ToBf16(value: number): number {
  if (Number.isNaN(value)) return 0x7fc0;
  asFloat[0] = value;
  return (asBits[0] + 0x7fff + ((asBits[0] >>> 16) & 1)) >>> 16;
}

export function roundToF16(value: number): number {
  return f16ToF32(f32ToF16(value));
}

export function roundToBf16(value: number): number {
  return bf16ToF32(f32ToBf16(value));
}
