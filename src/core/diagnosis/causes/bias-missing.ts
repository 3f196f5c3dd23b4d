import type { TensorCause } from '../search/hypothesis.ts';
import { namesOf } from './names.ts';
import { FUSED_GROUPS, singlesAndGroups, suspectedRouter, suspectedWeights, transforming } from './sites.ts';

export const biasMissing: TensorCause = {
  id: 'bias-missing',
  inRuntime: 'A loader written for Llama, which has no biases.',
  inFiles: 'A converter that copies only names ending in .weight, or attention.attentionBias in an RDRR manifest.',
  fix: 'Convert the bias, and add it after the product.',
  propose(site) {
    // A router's selection bias has a cause of its own.
    const ofRouter = suspectedRouter(site)?.weights ?? [];
    const biases = suspectedWeights(site).filter(
      (weight) => weight.name.endsWith('.bias') && !ofRouter.includes(weight),
    );
    return singlesAndGroups(biases, [...FUSED_GROUPS, ({ name }) => name.includes('_proj.')]).map((group) => ({
      patch: () => transforming(group, { drop: true }),
      subjects: namesOf(group),
      explain: (_, label) => `The source has ${label}, and the candidate computes without.`,
    }));
  },
};
