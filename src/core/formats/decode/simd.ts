import { simd } from '../../compute/simd/module.ts';
import { once } from '../../once.ts';
import { ggmlTypeId, rowBytes } from './storage-types.ts';

const SIMD_TYPES = new Map(
  'F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4'
    .split(' ')
    .map((dtype) => [dtype, ggmlTypeId(dtype)]),
);

/** Long runs of values pass through the module in chunks that fit the cache. A multiple of every type's block. */
export const CHUNK_VALUES = 16384;

/** Nothing stays here from one call to the next. */
export const chunkArea = once(() => ({
  packed: simd().reserve(4 * CHUNK_VALUES),
  values: simd().reserve(4 * CHUNK_VALUES),
}));

/** The module's number for a type that it can decode. */
export function simdType(dtype: string): number | undefined {
  return SIMD_TYPES.get(dtype);
}

export function decodeWithSimd(dtype: string, type: number, bytes: Uint8Array, count: number): Float32Array {
  const area = chunkArea();
  const output = new Float32Array(count);
  for (let first = 0; first < count; first += CHUNK_VALUES) {
    const length = Math.min(CHUNK_VALUES, count - first);
    const packed = simd().copyIn(bytes.subarray(rowBytes(dtype, first), rowBytes(dtype, first + length)), area.packed);
    simd().kernels.decode(type, packed, area.values, length);
    output.set(simd().floats(area.values, length), first);
  }
  return output;
}
