import { integers } from '../../compute/arrays.ts';
import type { RopeScaling, RopeSpec } from '../../model/graph/settings.ts';
import { ropeDivisors, ropeFrequencies } from '../../model/rope.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { measureFrequencies, measureTurns } from './rope-angles.ts';
import { suspectedRope } from './sites.ts';

/** Every scheme wants a factor of 1 or more. A runtime that takes it for its inverse has less. */
const FACTOR = { low: 0.1, high: 128, logarithmic: true, correct: 1, leastValid: 1 };

export const ropeScaling: TensorCause = {
  id: 'rope-scaling',
  inRuntime:
    'The code that reads rope_scaling, which many runtimes ignore, or a flag that overrides it, such as ' +
    "llama.cpp's --rope-scale.",
  inFiles:
    'rope_scaling in the config; in GGUF, the rope.scaling keys or the rope_freqs.weight tensor; in RDRR, ' +
    'rope.ropeScalingType.',
  fix: "Scale the frequencies as the source's config says, at every length of prompt, and not at all where it says nothing.",
  async propose(site) {
    const rope = suspectedRope(site);
    if (!rope) return [];
    const scaledBy = (
      scaling: (value: number) => RopeScaling,
      parameter?: TensorHypothesis['parameter'],
    ): TensorHypothesis => ({
      parameter,
      patch: (value) => ({ rope: { scaling: scaling(value) } }),
      explain: (value) =>
        `RoPE is computed with ${describe(scaling(value))}; the source says ${describe(rope.scaling)}.`,
    });
    const own = rope.scaling;
    const hypotheses = own.type === 'none' ? [] : [scaledBy(() => ({ type: 'none' }))];
    hypotheses.push(scaledBy((factor) => ({ type: 'linear', factor }), FACTOR));
    if (own.type === 'llama3' || own.type === 'yarn') {
      hypotheses.push(scaledBy((factor) => ({ ...own, factor }), FACTOR));
    }
    if (own.type === 'llama3' || own.type === 'divisors') hypotheses.push(linearBesides(rope));
    if (own.type === 'yarn') {
      const amplitude = { low: 0.5, high: 2, logarithmic: true, likely: [1], correct: own.attentionFactor };
      hypotheses.push(scaledBy((attentionFactor) => ({ ...own, attentionFactor }), amplitude));
    }
    for (const originalMaxPositions of contextLengths(site)) {
      hypotheses.push(
        scaledBy((factor) => yarn(factor, originalMaxPositions), FACTOR),
        scaledBy(
          (factor) => ({ type: 'llama3', factor, lowFreqFactor: 1, highFreqFactor: 4, originalMaxPositions }),
          FACTOR,
        ),
      );
    }
    const divisors = await measureDivisors(site, rope);
    if (divisors) hypotheses.push({ ...scaledBy(() => ({ type: 'divisors', divisors })), lastResort: true });
    return hypotheses;
  },
};

/** A GGUF file holds llama3 scaling as divisors, which llama.cpp goes on applying under --rope-scale. */
function linearBesides(rope: RopeSpec): TensorHypothesis {
  const divisors = ropeDivisors(rope);
  return {
    parameter: FACTOR,
    patch: (factor) => ({ rope: { scaling: { type: 'divisors', divisors: divisors.map((one) => factor * one) } } }),
    explain: (factor) =>
      `RoPE is computed with linear scaling by ${formatSetting(factor)}, on top of the source's ${describe(rope.scaling)}.`,
  };
}

function yarn(factor: number, originalMaxPositions: number): RopeScaling {
  const attentionFactor = 1 + 0.1 * Math.log(Math.max(factor, 1));
  return { type: 'yarn', factor, originalMaxPositions, betaFast: 32, betaSlow: 1, attentionFactor, truncate: true };
}

/** The original lengths that an added scaling may have been given. */
function contextLengths({ isCheap, reference }: Site): number[] {
  const powersOfTwo = integers(4, 15).map((power) => 2 ** power);
  return [...new Set([reference.maxPositions, ...(isCheap ? powersOfTwo : [])])];
}

/** Any other scheme, where it slows no pair less than a faster pair, as every long-context scheme does. */
async function measureDivisors(site: Site, rope: RopeSpec): Promise<number[] | null> {
  const turns = await measureTurns(site, rope);
  if (!turns) return null;
  const measured = measureFrequencies(turns);
  let least = 1;
  const divisors = ropeFrequencies({ ...rope, scaling: { type: 'none' } }).map((frequency, pair) => {
    least = Math.max(least, measured[pair] > 0 ? frequency / measured[pair] : least);
    return Number(least.toPrecision(8));
  });
  return least > 1 ? divisors : null;
}

function describe(scaling: RopeScaling): string {
  switch (scaling.type) {
    case 'none':
      return 'no scaling';
    case 'linear':
      return `linear scaling by ${formatSetting(scaling.factor)}`;
    case 'longrope':
      return `LongRoPE from ${formatSetting(scaling.originalMaxPositions)} positions, at amplitude ${formatSetting(scaling.attentionFactor)}`;
    case 'divisors':
      return `frequencies divided by ${formatSetting(scaling.divisors[0])} up to ${formatSetting(Math.max(...scaling.divisors))}`;
    case 'llama3':
    case 'yarn': {
      const amplitude = scaling.type === 'yarn' ? `, at amplitude ${formatSetting(scaling.attentionFactor)}` : '';
      const ramp =
        scaling.type === 'yarn' && !scaling.truncate
          ? ', its ramp not rounded to whole dimensions (truncate: false)'
          : '';
      const positions = formatSetting(scaling.originalMaxPositions);
      return `${scaling.type} scaling by ${formatSetting(scaling.factor)} from ${positions} positions${amplitude}${ramp}`;
    }
  }
}
