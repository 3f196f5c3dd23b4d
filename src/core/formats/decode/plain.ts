import { dataViewOf } from '../byte-source.ts';
import type { BlockDecoder } from './block-decoder.ts';
import { CODEBOOK_QUANT_DECODERS } from './codebook-quants.ts';
import { K_QUANT_DECODERS } from './k-quants.ts';
import { LINEAR_QUANT_DECODERS } from './linear-quants.ts';
import { NONLINEAR_QUANT_DECODERS } from './nonlinear-quants.ts';
import { SCALAR_DECODERS } from './scalars.ts';
import { requireStorageType, rowBytes } from './storage-types.ts';
import { TERNARY_QUANT_DECODERS } from './ternary-quants.ts';

export const PLAIN_DECODERS: ReadonlyMap<string, BlockDecoder> = new Map(
  Object.entries({
    ...SCALAR_DECODERS,
    ...LINEAR_QUANT_DECODERS,
    ...K_QUANT_DECODERS,
    ...NONLINEAR_QUANT_DECODERS,
    ...CODEBOOK_QUANT_DECODERS,
    ...TERNARY_QUANT_DECODERS,
  }),
);

/** One value at a time, as the formats define them. The SIMD decoders are tested against this. */
export function decodePlainly(dtype: string, bytes: Uint8Array, count: number): Float32Array {
  const decodeBlock = PLAIN_DECODERS.get(dtype);
  if (!decodeBlock) throw new RangeError(`No decoder for ${dtype}.`);
  const { blockValues, blockBytes } = requireStorageType(dtype);
  const blocks = rowBytes(dtype, count) / blockBytes;
  const view = dataViewOf(bytes);
  const output = new Float32Array(blocks * blockValues);
  for (let block = 0; block < blocks; block++) decodeBlock(view, block * blockBytes, output, block * blockValues);
  return output.length === count ? output : output.slice(0, count);
}
