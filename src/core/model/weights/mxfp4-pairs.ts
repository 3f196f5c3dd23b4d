// Safetensors has no MXFP4. A checkpoint keeps the 4-bit codes in NAME_blocks and the blocks' exponents in NAME_scales.
import type { StoredTensor } from '../../formats/artifact.ts';
import type { ByteSource } from '../../formats/byte-source.ts';
import { formatShape } from '../../formats/shape.ts';

const BLOCK_VALUES = 32;
const CODE_BYTES = BLOCK_VALUES / 2;
const BLOCK_BYTES = 1 + CODE_BYTES;

/** Each such pair as one tensor of ggml's MXFP4, under the name of its codes. */
export function joinMxfp4Pairs(tensors: ReadonlyMap<string, StoredTensor>): Map<string, StoredTensor> {
  const joined = new Map(tensors);
  for (const [name, codes] of tensors) {
    const scales = name.endsWith('_blocks') ? tensors.get(name.replace(/_blocks$/, '_scales')) : undefined;
    if (codes.dtype !== 'U8' || scales?.dtype !== 'U8') continue;
    if (formatShape(codes.shape) !== formatShape([...scales.shape, CODE_BYTES])) continue;
    const shape = scales.shape.with(-1, BLOCK_VALUES * scales.shape[scales.shape.length - 1]);
    joined.set(name, { ...codes, dtype: 'MXFP4', shape, bytes: asGgmlBlocks(codes.bytes, scales.bytes) });
  }
  return joined;
}

/** The checkpoint puts neighbouring values in a byte, and ggml value j with value j + 16. */
function asGgmlBlocks(codes: ByteSource, scales: ByteSource): ByteSource {
  async function read(offset: number, length: number): Promise<Uint8Array> {
    const first = Math.floor(offset / BLOCK_BYTES);
    const count = Math.ceil((offset + length) / BLOCK_BYTES) - first;
    const exponents = await scales.read(first, count);
    const pairs = await codes.read(first * CODE_BYTES, count * CODE_BYTES);
    const blocks = new Uint8Array(count * BLOCK_BYTES);
    for (let block = 0; block < count; block++) {
      const [from, to] = [block * CODE_BYTES, block * BLOCK_BYTES + 1];
      blocks[to - 1] = exponents[block];
      for (let byte = 0; byte < CODE_BYTES / 2; byte++) {
        const low = pairs[from + byte];
        const high = pairs[from + byte + CODE_BYTES / 2];
        blocks[to + 2 * byte] = (low & 0x0f) | (high << 4);
        blocks[to + 2 * byte + 1] = (low >> 4) | (high & 0xf0);
      }
    }
    const start = offset - first * BLOCK_BYTES;
    return blocks.subarray(start, start + length);
  }
  return { name: codes.name, size: scales.size * BLOCK_BYTES, read };
}
