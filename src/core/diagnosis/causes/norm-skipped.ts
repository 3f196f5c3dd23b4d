import type { TensorCause } from '../search/hypothesis.ts';
import { normGroups } from './sites.ts';

export const normSkipped: TensorCause = {
  id: 'norm-skipped',
  inRuntime:
    "A graph copied from Llama, which lacks the Q/K norms of Qwen3 and Gemma 3 and Gemma's norms after each " +
    'branch.',
  inFiles: 'attention.queryKeyNorm and normalization.postFeedforwardNorm in an RDRR manifest.',
  fix: 'Apply every norm that the checkpoint has a weight for.',
  propose: (site) =>
    normGroups(site).map(({ subjects, patch }) => ({
      subjects,
      patch: () => patch({ skip: true }),
      explain: (_, label) => `The values pass through ${label} unchanged.`,
    })),
};
