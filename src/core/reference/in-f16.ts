import { simd } from '../compute/simd/module.ts';
import { CHUNK_VALUES, chunkArea } from '../formats/decode/simd.ts';

/** `roundToF16` of each value, in SIMD. */
export function allInF16(values: Float32Array): Float32Array {
  const instance = simd();
  const rounded = new Float32Array(values.length);
  for (let first = 0; first < values.length; first += CHUNK_VALUES) {
    const chunk = values.subarray(first, first + CHUNK_VALUES);
    const address = instance.copyIn(chunk, chunkArea().values);
    instance.kernels.roundToF16(address, chunk.length);
    rounded.set(instance.floats(address, chunk.length), first);
  }
  return rounded;
}
