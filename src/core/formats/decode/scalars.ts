import { bf16ToF32, f16ToF32 } from '../../compute/floats.ts';
import { readF16, type BlockDecoder } from './block-decoder.ts';

/** Four exponent bits and three of fraction, with no infinity. */
export function f8E4m3ToF32(bits: number): number {
  if ((bits & 0x7f) === 0x7f) return NaN;
  const asF16 = ((bits & 0x80) << 8) | ((bits & 0x7f) << 7);
  return f16ToF32(asF16) * 2 ** 8;
}

/** Each gives the value at byte `at` as a double. */
export const SCALAR_READERS: Readonly<Record<string, (bytes: DataView, at: number) => number>> = {
  F64: (bytes, at) => bytes.getFloat64(at, true),
  F32: (bytes, at) => bytes.getFloat32(at, true),
  F16: readF16,
  BF16: (bytes, at) => bf16ToF32(bytes.getUint16(at, true)),
  F8_E5M2: (bytes, at) => f16ToF32(bytes.getUint8(at) << 8),
  F8_E4M3: (bytes, at) => f8E4m3ToF32(bytes.getUint8(at)),
  F8_E8M0: (bytes, at) => (bytes.getUint8(at) === 0xff ? NaN : 2 ** (bytes.getUint8(at) - 127)),
  I64: (bytes, at) => Number(bytes.getBigInt64(at, true)),
  U64: (bytes, at) => Number(bytes.getBigUint64(at, true)),
  I32: (bytes, at) => bytes.getInt32(at, true),
  U32: (bytes, at) => bytes.getUint32(at, true),
  I16: (bytes, at) => bytes.getInt16(at, true),
  U16: (bytes, at) => bytes.getUint16(at, true),
  I8: (bytes, at) => bytes.getInt8(at),
  U8: (bytes, at) => bytes.getUint8(at),
  BOOL: (bytes, at) => bytes.getUint8(at),
};

export const SCALAR_DECODERS: Record<string, BlockDecoder> = {};
for (const [dtype, read] of Object.entries(SCALAR_READERS)) {
  SCALAR_DECODERS[dtype] = (bytes, at, output, first) => {
    output[first] = read(bytes, at);
  };
}
