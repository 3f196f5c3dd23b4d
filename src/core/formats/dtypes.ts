import { FaultlineError } from '../errors.ts';
import { decodePlainly, PLAIN_DECODERS } from './decode/plain.ts';
import { isScaledType, scaledTypeNoise } from './decode/scaled-types.ts';
import { decodeWithSimd, simdType } from './decode/simd.ts';
import { rowBytes, unsupportedType } from './decode/storage-types.ts';

export * from './decode/storage-types.ts';

/** The plain types that hold values as they are. Others, such as F8 and I8, need scales that are stored apart. */
export const FLOAT_TYPES: readonly string[] = ['F64', 'F32', 'F16', 'BF16'];

/** Measured on Gaussian weights; the block types on the output of `llama-quantize`. */
const STORAGE_NOISE = new Map(
  Object.entries({
    F32: 2.5e-8,
    F16: 2.1e-4,
    BF16: 1.66e-3,
    F8_E4M3: 0.0265,
    F8_E5M2: 0.053,
    Q8_0: 0.0054,
    Q6_K: 0.0177,
    Q5_K: 0.036,
    Q5_1: 0.038,
    Q5_0: 0.043,
    Q4_K: 0.071,
    IQ4_NL: 0.076,
    IQ4_XS: 0.077,
    Q4_1: 0.078,
    Q4_0: 0.086,
    MXFP4: 0.115,
    Q3_K: 0.151,
    Q2_K: 0.296,
    Q8_1: 0.0054,
    Q8_K: 0.007,
    NVFP4: 0.095,
    IQ3_S: 0.138,
    IQ3_XXS: 0.183,
    IQ2_S: 0.25,
    IQ2_XS: 0.301,
    IQ2_XXS: 0.344,
    IQ1_M: 0.454,
    IQ1_S: 0.488,
    Q1_0: 0.6,
    Q2_0: 0.724,
    TQ1_0: 0.81,
    TQ2_0: 0.81,
  }),
);

export function canDecode(dtype: string): boolean {
  return PLAIN_DECODERS.has(dtype) || isScaledType(dtype);
}

/** The typical relative RMS error of storing Gaussian weights as `dtype`. Zero for integers and F64. */
export function storageNoise(dtype: string): number {
  if (!canDecode(dtype)) throw unsupportedType(dtype);
  return STORAGE_NOISE.get(dtype) ?? scaledTypeNoise(dtype) ?? 0;
}

/** The first `count` values of `bytes`, in a new array. The last block may be used only in part. */
export function decodeValues(dtype: string, bytes: Uint8Array, count: number): Float32Array {
  if (!canDecode(dtype)) throw unsupportedType(dtype);
  const needed = rowBytes(dtype, count);
  if (bytes.length < needed) {
    throw new FaultlineError(
      'truncated',
      `${count} ${dtype} values need ${needed} bytes, but only ${bytes.length} are stored. Download or convert the file again.`,
    );
  }
  if (dtype === 'F32') return new Float32Array(new Uint8Array(bytes.subarray(0, needed)).buffer);
  const type = simdType(dtype);
  return type === undefined ? decodePlainly(dtype, bytes, count) : decodeWithSimd(dtype, type, bytes, count);
}
