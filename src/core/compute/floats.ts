/** The largest finite F16. Anything from 65520 up rounds to infinity. */
export const F16_MAX = 65504;

const asHalf = new Float16Array(1);
const asHalfBits = new Uint16Array(asHalf.buffer);
const asFloat = new Float32Array(1);
const asBits = new Uint32Array(asFloat.buffer);

export function f16ToF32(bits: number): number {
  asHalfBits[0] = bits;
  return asHalf[0];
}

/** The bits of the nearest F16, ties to even. */
export function f32ToF16(value: number): number {
  asHalf[0] = Math.fround(value);
  return asHalfBits[0];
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
