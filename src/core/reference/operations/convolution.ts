import { readWhole } from '../../model/weight.ts';
import { LOOP_STEP, type CpuOperation } from '../operation.ts';

/** It remembers the rows of its input that the next pass will reach back to. */
export const convolution: CpuOperation<'convolution'> = {
  roundings: 2,
  cost: ({ width, weights: [kernel] }, rows) => LOOP_STEP * rows * width * kernel.columns,
  async run({ name, width, weights: [kernel, biasWeight] }, [input], { memory }) {
    const taps = kernel.columns;
    const [factors, bias] = [await readWhole(kernel), biasWeight && (await readWhole(biasWeight))];
    const padded = new Float32Array((taps - 1) * width + input.length);
    padded.set(memory?.get(name) ?? []);
    padded.set(input, (taps - 1) * width);
    memory?.set(name, padded.slice(input.length));

    const output = new Float32Array(input.length);
    for (let start = 0; start < input.length; start += width) {
      for (let column = 0; column < width; column++) {
        let sum = bias ? bias[column] : 0;
        for (let tap = 0; tap < taps; tap++) sum += factors[column * taps + tap] * padded[start + tap * width + column];
        output[start + column] = sum;
      }
    }
    return output;
  },
};
