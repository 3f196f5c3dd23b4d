import { simd } from '../../compute/simd/module.ts';
import { mapInChunks, placeOperand } from '../in-chunks.ts';
import type { CpuOperation } from '../operation.ts';

export const sum: CpuOperation<'sum'> = {
  roundings: 1,
  run: ({ settings }, [stream, branch]) => add(stream, branch, settings.scale),
};

/** `addend` is as long as `input`, or one row that is added to each of its rows. */
export function add(input: Float32Array, addend: Float32Array, scale = 1): Float32Array {
  if (scale === 1 && addend.length === input.length) {
    return mapInChunks(input, (address, count, first) =>
      simd().kernels.addValues(address, placeOperand(addend.subarray(first, first + count)), count),
    );
  }
  const output = new Float32Array(input.length);
  for (let start = 0; start < input.length; start += addend.length) {
    for (let index = 0; index < addend.length; index++) {
      output[start + index] = input[start + index] + scale * addend[index];
    }
  }
  return output;
}
