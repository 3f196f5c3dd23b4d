import { integers } from '../../compute/arrays.ts';
import type { AttentionSpec } from '../../model/graph/settings.ts';
import { kvHeadOf } from '../../reference/operations/plain-attention.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention } from './sites.ts';

const MAPPINGS: AttentionSpec['kvMapping'][] = ['grouped', 'remainder', 'first'];

export const gqaMapping: TensorCause = {
  id: 'gqa-mapping',
  inRuntime: 'The attention kernel, or the code that repeats K and V: it tiles the heads where it should repeat each.',
  fix: 'Give query head h the KV head floor(h / (heads / KV heads)).',
  propose(site) {
    const attention = suspectedAttention(site);
    if (!attention) return [];
    const sound = attention.kvMapping;
    const headsBy = (mapping: AttentionSpec['kvMapping']): string =>
      integers(0, attention.numHeads - 1)
        .map((head) => kvHeadOf(head, attention, mapping))
        .join(', ');
    return MAPPINGS.filter((mapping) => headsBy(mapping) !== headsBy(sound)).map((kvMapping) => ({
      patch: () => ({ attention: { kvMapping } }),
      explain: () => `The query heads read KV heads ${headsBy(kvMapping)}; the source has ${headsBy(sound)}.`,
    }));
  },
};
