import type { RopeSpec } from '../../model/graph/settings.ts';
import { rowOf } from '../../trace/rows.ts';
import type { DenseRecording } from '../../trace/trace.ts';
import type { Site } from '../search/hypothesis.ts';
import { inputOf, recordedOutputOf, suspectsOf } from './sites.ts';

/** How one token's pairs were turned: for each, the sum over heads of output times conjugate input. */
export interface Turns {
  token: number;
  real: Float64Array;
  imaginary: Float64Array;
}

/** Reads the rotation off a recording of RoPE's output. Null where the site has none. */
export async function measureTurns(site: Site, rope: RopeSpec): Promise<Turns[] | null> {
  const stage = suspectsOf(site, 'rope').at(-1);
  const output = stage && recordedOutputOf(site, stage);
  if (!stage || !output) return null;
  return turnsBetween(await inputOf(site, stage), output, rope, stage.headDim ?? stage.width);
}

/** `unturned` has a row for every token. */
export function turnsBetween(
  unturned: Float32Array,
  output: DenseRecording,
  rope: Pick<RopeSpec, 'pairing' | 'rotaryDim' | 'firstDim'>,
  headDim: number,
): Turns[] {
  const input = { values: unturned, width: output.width };
  const pairs = rope.rotaryDim / 2;
  const [pairStride, partnerOffset] = rope.pairing === 'half' ? [1, pairs] : [2, 1];
  return output.rows.map((token, row) => {
    const [before, after] = [rowOf(input, token), rowOf(output, row)];
    const turns = { token, real: new Float64Array(pairs), imaginary: new Float64Array(pairs) };
    for (let head = 0; head < output.width; head += headDim) {
      for (let pair = 0; pair < pairs; pair++) {
        const first = head + (rope.firstDim ?? 0) + pair * pairStride;
        const second = first + partnerOffset;
        turns.real[pair] += after[first] * before[first] + after[second] * before[second];
        turns.imaginary[pair] += after[second] * before[first] - after[first] * before[second];
      }
    }
    return turns;
  });
}

/** Each pair's radians per position, by least squares over the tokens, unwrapping each angle by those before it. */
export function measureFrequencies(turns: Turns[]): number[] {
  return Array.from(turns[0].real, (_, pair) => {
    let products = 0;
    let squares = 0;
    for (const { token, real, imaginary } of turns) {
      const predicted = squares > 0 ? (token * products) / squares : 0;
      const wrapped = Math.atan2(imaginary[pair], real[pair]);
      const angle = wrapped + 2 * Math.PI * Math.round((predicted - wrapped) / (2 * Math.PI));
      const weight = Math.hypot(real[pair], imaginary[pair]);
      products += weight * token * angle;
      squares += weight * token * token;
    }
    return products / squares;
  });
}

/** The whole position, from `first` to `last`, that best gives one token's turns. */
export function measurePosition(
  { real, imaginary }: Turns,
  frequencies: number[],
  first: number,
  last: number,
): number {
  let best = { position: first, agreement: -Infinity };
  for (let position = first; position <= last; position++) {
    let agreement = 0;
    frequencies.forEach((frequency, pair) => {
      agreement += real[pair] * Math.cos(position * frequency) + imaginary[pair] * Math.sin(position * frequency);
    });
    if (agreement > best.agreement) best = { position, agreement };
  }
  return best.position;
}
