import type { TensorCause } from '../search/hypothesis.ts';
import { otherMappings } from './gqa-mapping.ts';
import { suspectsOf } from './sites.ts';

export const recurrenceHeads: TensorCause = {
  id: 'recurrence-heads',
  inRuntime:
    "Where the delta rule's Q and K heads are repeated. Transformers repeats each in turn; llama.cpp tiles them, " +
    'and its converter reorders the value heads to suit.',
  inFiles: 'A converter that reorders the value heads for a runtime that does not tile, or fails to for one that does.',
  fix: 'Give value head h the Q and K head floor(h / (linear_num_value_heads / linear_num_key_heads)).',
  propose(site) {
    const [stage] = suspectsOf(site, 'delta_rule');
    if (!stage) return [];
    const { valueHeads, keyHeads, kvMapping: correct } = stage.settings;
    return otherMappings({ numHeads: valueHeads, numKvHeads: keyHeads }, correct).map(({ kvMapping, contrast }) => ({
      patch: () => ({ recurrence: { kvMapping } }),
      explain: () => `The delta rule's value heads read Q and K heads ${contrast}.`,
    }));
  },
};
