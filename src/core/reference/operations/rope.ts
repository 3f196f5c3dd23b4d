import type { RopeSpec } from '../../model/graph/settings.ts';
import { positionOf, ropeAmplitude, ropeFrequencies } from '../../model/rope.ts';
import type { CpuOperation } from '../operation.ts';

export const rope: CpuOperation<'rope'> = {
  roundings: 3,
  run({ settings, width, headDim }, [input], { firstToken, firstDecoded }) {
    const size = headDim ?? width;
    return rotate(input, settings, width / size, size, firstToken, firstDecoded);
  },
};

/** `input` is [tokens, heads * headDim], and its first row belongs to token `firstToken`. */
export function rotate(
  input: Float32Array,
  rope: RopeSpec,
  heads: number,
  headDim: number,
  firstToken: number,
  firstDecoded = Infinity,
): Float32Array {
  const output = input.slice();
  const width = heads * headDim;
  const prefillEnd = Math.min(firstDecoded, firstToken + input.length / width);
  let frequencies = ropeFrequencies(rope, prefillEnd);
  const [pairStride, partnerOffset] = rope.pairing === 'half' ? [1, frequencies.length] : [2, 1];
  for (let row = 0; row < input.length / width; row++) {
    const position = positionOf(firstToken + row, rope.positions);
    const amplitude = ropeAmplitude(rope, position);
    if (firstToken + row >= prefillEnd) frequencies = ropeFrequencies(rope, firstToken + row + 1);
    for (let pair = 0; pair < frequencies.length; pair++) {
      const cos = amplitude * Math.cos(position * frequencies[pair]);
      const sin = amplitude * Math.sin(position * frequencies[pair]);
      for (let head = 0; head < heads; head++) {
        const first = row * width + head * headDim + (rope.firstDim ?? 0) + pair * pairStride;
        const second = first + partnerOffset;
        output[first] = input[first] * cos - input[second] * sin;
        output[second] = input[second] * cos + input[first] * sin;
      }
    }
  }
  return output;
}
