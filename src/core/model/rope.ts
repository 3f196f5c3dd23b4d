import type { Positions, RopeSpec } from './graph/settings.ts';

export function positionOf(token: number, positions: Positions): number {
  return token * positions.stride + positions.offset;
}

/** Radians per position for each pair, [rotaryDim / 2], in a pass that takes the sequence to `length` tokens. */
export function ropeFrequencies(rope: RopeSpec, length = 0): number[] {
  return Array.from({ length: rope.rotaryDim / 2 }, (_, pair) => {
    const frequency = rope.theta ** ((-2 * pair) / rope.rotaryDim);
    return scaleFrequency(frequency, pair, rope, length);
  });
}

/** How many times slower each pair turns than it would with no scaling. */
export function ropeDivisors(rope: RopeSpec): number[] {
  const scaled = ropeFrequencies(rope);
  return ropeFrequencies({ ...rope, scaling: { type: 'none' } }).map((plain, pair) => plain / scaled[pair]);
}

/** What multiplies both cosine and sine. */
export function ropeAmplitude({ scaling, temperature }: RopeSpec, position = 0): number {
  const warming = temperature
    ? temperature.beta * Math.log1p(Math.floor(Math.max(position, 0) / temperature.period))
    : 0;
  return ('attentionFactor' in scaling ? scaling.attentionFactor : 1) * (1 + warming);
}

/** YaRN's usual amplitude for a context that is stretched by `factor`. */
export function yarnAttentionFactor(factor: number, strength = 1): number {
  return factor <= 1 ? 1 : 0.1 * strength * Math.log(factor) + 1;
}

function scaleFrequency(frequency: number, pair: number, rope: RopeSpec, length: number): number {
  const { scaling } = rope;
  switch (scaling.type) {
    case 'none':
      return frequency;
    case 'linear':
      return frequency / scaling.factor;
    case 'divisors':
      return frequency / scaling.divisors[pair];
    case 'longrope':
      return frequency / (length > scaling.originalMaxPositions ? scaling.long : scaling.short)[pair];
    case 'llama3': {
      const turns = (scaling.originalMaxPositions * frequency) / (2 * Math.PI);
      const kept = (turns - scaling.lowFreqFactor) / (scaling.highFreqFactor - scaling.lowFreqFactor);
      return blend(frequency, scaling.factor, kept);
    }
    case 'yarn': {
      // The pair that makes this many turns over the original context.
      const pairWith = (turns: number): number =>
        (rope.rotaryDim * Math.log(scaling.originalMaxPositions / (turns * 2 * Math.PI))) / (2 * Math.log(rope.theta));
      const [fast, slow] = [pairWith(scaling.betaFast), pairWith(scaling.betaSlow)];
      const low = Math.max(scaling.truncate ? Math.floor(fast) : fast, 0);
      const high = Math.min(scaling.truncate ? Math.ceil(slow) : slow, rope.rotaryDim - 1);
      return blend(frequency, scaling.factor, 1 - (pair - low) / (high - low || 0.001));
    }
  }
}

/** The frequency itself where `kept` is 1 or more, slowed by `factor` where it is 0 or less. */
function blend(frequency: number, factor: number, kept: number): number {
  const share = Math.min(1, Math.max(0, kept));
  return frequency * share + (frequency / factor) * (1 - share);
}
