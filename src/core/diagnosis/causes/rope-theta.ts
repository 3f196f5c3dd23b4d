import { ropeDivisors } from '../../model/rope.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { suspectedRope } from './sites.ts';

export const ropeTheta: TensorCause = {
  id: 'rope-theta',
  inRuntime:
    'The code that reads the base, which often falls back to 10,000, or a flag that overrides it, such as ' +
    "llama.cpp's --rope-freq-base. Newer configs keep it in rope_parameters, and Gemma 3 has two.",
  inFiles:
    'The GGUF key rope.freq_base or the manifest field rope.ropeTheta, which default to 10,000 when lost. Newer ' +
    'configs keep it in rope_parameters, and Gemma 3 has two.',
  fix: "Take each layer's base from rope_theta in the source's config.",
  propose(site) {
    const rope = suspectedRope(site);
    if (!rope) return [];
    const ofOtherLayers = site.settings.layers.flatMap((layer) => layer.rope?.theta ?? []);
    const parameter = { low: 2, high: 1e9, logarithmic: true, likely: [10_000, ...ofOtherLayers], correct: rope.theta };
    const says = `the source says ${formatSetting(rope.theta)}`;
    const alone: TensorHypothesis = {
      parameter,
      patch: (theta) => ({ rope: { theta } }),
      explain: (theta) => `Q and K are rotated with base ${formatSetting(theta)}; ${says}.`,
    };
    // What loses the base often loses all that stood beside it.
    const withoutScaling: TensorHypothesis = {
      parameter,
      patch: (theta) => ({ rope: { theta, scaling: { type: 'none' } } }),
      explain: (theta) =>
        `Q and K are rotated with base ${formatSetting(theta)} and no scaling; ${says}, with scaling.`,
    };
    // A GGUF file holds llama3 scaling as divisors, which were worked out for the right base.
    const scaling = { type: 'divisors' as const, divisors: ropeDivisors(rope) };
    const withOldDivisors: TensorHypothesis = { ...alone, patch: (theta) => ({ rope: { theta, scaling } }) };
    if (rope.scaling.type === 'none') return [alone];
    return rope.scaling.type === 'llama3' ? [alone, withoutScaling, withOldDivisors] : [alone, withoutScaling];
  },
};
