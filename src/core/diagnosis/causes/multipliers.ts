// Factors that a family has and Llama lacks.
import { RESIDUAL_ROLE } from '../../model/graph/read-settings.ts';
import { formatSetting } from '../../wording.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { configKey, namesOf } from './names.ts';
import { suspectsOf, transforming } from './sites.ts';

export const residualScale: TensorCause = {
  id: 'residual-scale',
  inRuntime: 'A layer copied from Llama, which adds each branch to the residual stream as it is.',
  inFiles: 'residual_multiplier in the config, or the GGUF key residual_scale.',
  fix: "Multiply both branches by the source's factor before adding them.",
  propose(site) {
    const correct = suspectsOf(site, 'sum').find(({ role }) => role === RESIDUAL_ROLE)?.settings.scale ?? 1;
    if (correct === 1) return [];
    const says = `the source says ${formatSetting(correct)}${configKey(site, 'residualScale')}`;
    return [
      {
        parameter: {
          low: correct / 16,
          high: correct * 32,
          logarithmic: true,
          likely: [1, 1 / correct, correct ** 2],
          correct,
        },
        patch: (scale) => ({ residualScale: scale }),
        explain: (scale) => `Each branch is added to the residual stream times ${formatSetting(scale)}; ${says}.`,
      },
    ];
  },
};

/** Only what follows from the source's own factor is tried: any other could as well be a temperature. */
export const logitScale: TensorCause = {
  id: 'logit-scale',
  inRuntime: 'The last step of the head. Granite divides by its setting, and other families multiply.',
  inFiles: 'logits_scaling in the config, or the GGUF key logit_scale.',
  fix: "Scale the logits by the source's factor, once.",
  propose(site) {
    const correct = site.settings.logitScale;
    if (correct === 1 || !site.suspects.some(({ step }) => step === 'logits')) return [];
    const says = `the source says ${formatSetting(correct)}${configKey(site, 'logitScale')}`;
    return [1, 1 / correct, correct ** 2].map((scale) => ({
      patch: () => ({ logitScale: scale }),
      explain: () => `The logits are multiplied by ${formatSetting(scale)}; ${says}.`,
    }));
  },
};

export const multiplierLost: TensorCause = {
  id: 'multiplier-lost',
  inRuntime: 'A loader that takes only names ending in .weight, or a graph copied from an earlier family.',
  inFiles: 'A converter that drops the tensor, or writes its initial value of 1.',
  fix: 'Load the tensor, and multiply by it where the source does.',
  propose(site) {
    const stages = [...suspectsOf(site, 'scale'), ...suspectsOf(site, 'router')];
    const factors = stages.flatMap(({ weights }) => weights).filter(({ name }) => name.endsWith('.weight'));
    return factors.map((factor) => ({
      patch: () => transforming([factor], { fill: 1 }),
      subjects: namesOf([factor]),
      explain: (_, label) => `The source multiplies by ${label}, and the candidate does not.`,
    }));
  },
};
