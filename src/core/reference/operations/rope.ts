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
  firstDecoded = firstToken + input.length / (heads * headDim),
): Float32Array {
  const output = input.slice();
  const width = heads * headDim;
  const rows = input.length / width;
  // These rows may be only a chunk of the prompt, whose whole length decides the frequencies.
  const turns = keptTurns(rope, firstToken, rows, firstDecoded);
  const pairs = turns.length / (2 * rows);
  const [pairStride, partnerOffset] = rope.pairing === 'half' ? [1, pairs] : [2, 1];
  for (let row = 0; row < rows; row++) {
    for (let head = 0; head < heads; head++) {
      let first = row * width + head * headDim + (rope.firstDim ?? 0);
      for (let turn = 2 * row * pairs; turn < 2 * (row + 1) * pairs; turn += 2, first += pairStride) {
        const second = first + partnerOffset;
        output[first] = input[first] * turns[turn] - input[second] * turns[turn + 1];
        output[second] = input[second] * turns[turn] + input[first] * turns[turn + 1];
      }
    }
  }
  return output;
}

/** [rows, pairs, 2]: each cosine and sine, times the amplitude. Tokens from `prefillEnd` on came one at a time. */
function turnsOf(rope: RopeSpec, firstToken: number, rows: number, prefillEnd: number): Float64Array {
  let frequencies = ropeFrequencies(rope, prefillEnd);
  const turns = new Float64Array(2 * rows * frequencies.length);
  for (let token = firstToken, at = 0; token < firstToken + rows; token++) {
    const position = positionOf(token, rope.positions);
    const amplitude = ropeAmplitude(rope, position);
    if (token >= prefillEnd) frequencies = ropeFrequencies(rope, token + 1);
    for (const frequency of frequencies) {
      turns[at++] = amplitude * Math.cos(position * frequency);
      turns[at++] = amplitude * Math.sin(position * frequency);
    }
  }
  return turns;
}

/** The queries and keys of every layer turn alike, and sines take far longer than the turning. */
const kept = { turns: new Map<string, Float64Array>(), bytes: 0 };
const MOST_KEPT = { tables: 256, bytes: 16 * 2 ** 20 };

function keptTurns(...request: Parameters<typeof turnsOf>): Float64Array {
  const key = JSON.stringify(request);
  const known = kept.turns.get(key);
  if (known) return known;
  const turns = turnsOf(...request);
  if (kept.turns.size >= MOST_KEPT.tables || kept.bytes + turns.byteLength > MOST_KEPT.bytes) {
    kept.turns.clear();
    kept.bytes = 0;
  }
  kept.turns.set(key, turns);
  kept.bytes += turns.byteLength;
  return turns;
}
