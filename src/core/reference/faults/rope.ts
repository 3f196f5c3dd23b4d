import type { InsideEdit } from '../../model/patch/stage-schema.ts';
import { positionOf, ropeAmplitude, ropeFrequencies } from '../../model/rope.ts';
import type { StageContext, WeightedStage } from '../operation.ts';
import { rounderOf } from './narrow-types.ts';
import { sourceOf } from './values.ts';

/** RoPE with other tokens' positions, or with the steps to its cosines and sines held in a narrow type. */
export function rotateWrongly(
  { settings: rope, width, headDim }: WeightedStage<'rope'>,
  input: Float32Array,
  { positions = [], narrow }: InsideEdit,
  { firstToken, firstDecoded = Infinity }: StageContext,
): Float32Array {
  const [roundPosition, roundFrequency, roundAngle, roundTable] = (
    ['positions', 'frequencies', 'angles', 'table'] as const
  ).map((part) => rounderOf(narrow, part));
  const rows = input.length / width;
  const [pairStride, partnerOffset] = rope.pairing === 'half' ? [1, rope.rotaryDim / 2] : [2, 1];
  const output = input.slice();
  for (let row = 0; row < rows; row++) {
    const token = firstToken + row;
    const position = roundPosition(positionOf(sourceOf(token, positions, Infinity), rope.positions));
    const amplitude = ropeAmplitude(rope, position);
    const length = Math.max(Math.min(firstDecoded, firstToken + rows), token + 1);
    for (const [pair, frequency] of ropeFrequencies(rope, length).entries()) {
      const angle = roundAngle(position * roundFrequency(frequency));
      const [cos, sin] = [roundTable(amplitude * Math.cos(angle)), roundTable(amplitude * Math.sin(angle))];
      for (let head = row * width; head < (row + 1) * width; head += headDim ?? width) {
        const first = head + (rope.firstDim ?? 0) + pair * pairStride;
        const second = first + partnerOffset;
        output[first] = input[first] * cos - input[second] * sin;
        output[second] = input[second] * cos + input[first] * sin;
      }
    }
  }
  return output;
}
