import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { namesOf } from './names.ts';
import { isOneOf, singlesAndGroups, suspectsOf, transforming } from './sites.ts';

const OPPOSITE_ORDER = { 'to-adjacent': 'to-half', 'to-half': 'to-adjacent' } as const;

export const qkPermutation: TensorCause = {
  id: 'qk-permutation',
  inRuntime:
    "The loader, where it reorders each head's Q and K rows. A Llama GGUF holds them in adjacent-pair order, and " +
    'Hugging Face half-split.',
  inFiles:
    "The converter. For Llama, GGUF wants each head's Q and K rows in adjacent-pair order; Hugging Face, and " +
    "GGUF's other families, keep them half-split.",
  fix: 'Reorder the rows of Q and K exactly once for a Llama GGUF, and not at all otherwise.',
  propose(site) {
    if (!site.layer?.rope) return [];
    const stages = suspectsOf(site, 'linear').filter((stage) => isOneOf('q_proj', 'k_proj')(stage.weights[0]));
    return singlesAndGroups(stages).flatMap((group) => {
      const matrices = group.map((stage) => stage.weights[0]);
      const withBiases = group.flatMap((stage) => stage.weights);
      const forms = withBiases.length > matrices.length ? [withBiases, matrices] : [matrices];
      return forms.flatMap((weights) =>
        Object.values(OPPOSITE_ORDER).map((reorder): TensorHypothesis => {
          const move = reorder === 'to-half' ? 'row 2j at j' : 'row j at 2j';
          const size = group[0].headDim;
          return {
            patch: () => transforming(weights, { reorder }),
            undo: () => transforming(weights, { reorder: OPPOSITE_ORDER[reorder] }),
            subjects: namesOf(matrices),
            explain: (_, label) =>
              `The rows of ${label} are in the other RoPE order: each head of ${size} has its ${move}.`,
          };
        }),
      );
    });
  },
};
