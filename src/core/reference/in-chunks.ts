import { simd } from '../compute/simd/module.ts';
import { CHUNK_VALUES, chunkArea } from '../formats/decode/simd.ts';

/** Changes `count` values in place at `address`. They begin at `first` in the whole. */
type ChunkKernel = (address: number, count: number, first: number) => void;

/** A copy of `values` that has been through a SIMD kernel, in chunks that are whole runs of `runLength`. */
export function mapInChunks(values: Float32Array, kernel: ChunkKernel, runLength = 1): Float32Array {
  const instance = simd();
  const chunkLength = CHUNK_VALUES - (CHUNK_VALUES % runLength);
  const output = new Float32Array(values.length);
  for (let first = 0; first < values.length; first += chunkLength) {
    const chunk = values.subarray(first, first + chunkLength);
    const address = instance.copyIn(chunk, chunkArea().values);
    kernel(address, chunk.length, first);
    output.set(instance.floats(address, chunk.length), first);
  }
  return output;
}

/** The address of a kernel's second operand, of at most a chunk. It stays there until the next is placed. */
export function placeOperand(values: Float32Array): number {
  return simd().copyIn(values, chunkArea().packed);
}

/** `roundToF16` of each value. */
export function allInF16(values: Float32Array): Float32Array {
  return mapInChunks(values, (address, count) => simd().kernels.roundToF16(address, count));
}
