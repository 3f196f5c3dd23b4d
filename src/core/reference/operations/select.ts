import type { CpuOperation } from '../operation.ts';

export const select: CpuOperation<'select'> = {
  roundings: 0,
  run({ width, settings: { repeats, runs } }, inputs, { tokens }) {
    const output = new Float32Array(tokens.length * width);
    let at = 0;
    for (let row = 0; row < tokens.length; row++) {
      for (let group = 0; group < repeats; group++) {
        for (const [index, { first, size, stride }] of runs.entries()) {
          const start = (row * inputs[index].length) / tokens.length + first + group * stride;
          for (let column = 0; column < size; column++) output[at++] = inputs[index][start + column];
        }
      }
    }
    return output;
  },
};
