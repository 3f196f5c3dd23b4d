import { bf16ToF32, f16ToF32 } from '../../compute/floats.ts';
import { readF16, type BlockDecoder } from './block-decoder.ts';

function scalar(read: (bytes: DataView, at: number) => number): BlockDecoder {
  return (bytes, at, output, first) => {
    output[first] = read(bytes, at);
  };
}

/** Four exponent bits and three of fraction, with no infinity. */
function f8E4m3ToF32(bits: number): number {
  if ((bits & 0x7f) === 0x7f) return NaN;
  const asF16 = ((bits & 0x80) << 8) | ((bits & 0x7f) << 7);
  return f16ToF32(asF16) * 2 ** 8;
}

export const SCALAR_DECODERS: Record<string, BlockDecoder> = {
  F64: scalar((bytes, at) => bytes.getFloat64(at, true)),
  F32: scalar((bytes, at) => bytes.getFloat32(at, true)),
  F16: scalar(readF16),
  BF16: scalar((bytes, at) => bf16ToF32(bytes.getUint16(at, true))),
  F8_E5M2: scalar((bytes, at) => f16ToF32(bytes.getUint8(at) << 8)),
  F8_E4M3: scalar((bytes, at) => f8E4m3ToF32(bytes.getUint8(at))),
  I64: scalar((bytes, at) => Number(bytes.getBigInt64(at, true))),
  U64: scalar((bytes, at) => Number(bytes.getBigUint64(at, true))),
  I32: scalar((bytes, at) => bytes.getInt32(at, true)),
  U32: scalar((bytes, at) => bytes.getUint32(at, true)),
  I16: scalar((bytes, at) => bytes.getInt16(at, true)),
  U16: scalar((bytes, at) => bytes.getUint16(at, true)),
  I8: scalar((bytes, at) => bytes.getInt8(at)),
  U8: scalar((bytes, at) => bytes.getUint8(at)),
  BOOL: scalar((bytes, at) => bytes.getUint8(at)),
};
