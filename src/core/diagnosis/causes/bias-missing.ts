import type { TensorCause } from '../search/hypothesis.ts';
import { FUSED_GROUPS, shortNames, singlesAndGroups, suspectedWeights, transforming } from './sites.ts';

export const biasMissing: TensorCause = {
  id: 'bias-missing',
  inRuntime: 'A loader written for Llama, which has no biases.',
  inFiles: 'A converter that copies only names ending in .weight, or attention.attentionBias in an RDRR manifest.',
  fix: 'Convert the bias, and add it after the product.',
  propose(site) {
    const biases = suspectedWeights(site).filter(({ name }) => name.endsWith('.bias'));
    return singlesAndGroups(biases, [...FUSED_GROUPS, ({ name }) => name.includes('_proj.')]).map((group) => ({
      patch: () => transforming(group, { drop: true }),
      subjects: shortNames(group),
      explain: (_, label) => `The source has ${label}, and the candidate computes without.`,
    }));
  },
};
