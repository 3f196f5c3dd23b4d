import { integers } from '../../compute/arrays.ts';
import { ropeFrequencies } from '../../model/rope.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { hasLayersWithoutRope } from './rope-layers.ts';
import { suspectsOf } from './sites.ts';

/** A divisor that leaves a pair still. */
const STILL = 1e30;

export const ropePartial: TensorCause = {
  id: 'rope-partial',
  inRuntime: "A RoPE kernel that takes hidden size / heads for the head's size, or ignores partial_rotary_factor.",
  inFiles: 'The GGUF key rope.dimension_count, or rope.partialRotaryFactor in an RDRR manifest.',
  fix: 'Rotate as many values of each head as the source does.',
  propose(site) {
    const [stage] = suspectsOf(site, 'rope');
    if (!stage?.settings.rotaryDim) return [];
    const rope = stage.settings;
    const headDim = stage.headDim ?? stage.width;
    const sizes = site.isCheap ? integers(2, headDim, 2) : [headDim / 4, headDim / 2, (3 * headDim) / 4, headDim];
    const parameter = { choices: sizes.filter((size) => size !== rope.rotaryDim && size % 2 === 0) };
    const explain = (size: number): string =>
      `RoPE turns ${size} of each head's ${headDim} values; the source turns ${rope.rotaryDim}.`;
    const frequencies = ropeFrequencies(rope);
    const divisorsFor = (rotaryDim: number, turned: number): number[] =>
      ropeFrequencies({ ...rope, rotaryDim, scaling: { type: 'none' } }).map((plain, pair) =>
        2 * pair < turned && pair < frequencies.length ? plain / frequencies[pair] : STILL,
      );

    // The smaller part has frequencies of its own; or it keeps the whole head's, and with them perhaps its pairs.
    const patches: TensorHypothesis['patch'][] = [
      (rotaryDim) => ({ rope: { rotaryDim } }),
      (rotaryDim) => ({
        rope: { rotaryDim, scaling: { type: 'divisors', divisors: divisorsFor(rotaryDim, rotaryDim) } },
      }),
      (size) => ({ rope: { scaling: { type: 'divisors', divisors: divisorsFor(rope.rotaryDim, size) } } }),
    ];
    const skipped: TensorHypothesis = {
      patch: () => ({ rope: { rotaryDim: 0 } }),
      explain: () => explain(0),
      phases: ['both', 'prefill'],
    };
    const sized = patches.map((patch) => ({ parameter, patch, explain }));
    return hasLayersWithoutRope(site) ? sized : [...sized, skipped];
  },
};
