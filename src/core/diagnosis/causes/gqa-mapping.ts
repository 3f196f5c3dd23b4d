import { integers } from '../../compute/arrays.ts';
import type { AttentionSpec, Heads } from '../../model/graph/settings.ts';
import { kvHeadOf } from '../../reference/operations/plain-attention.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention } from './sites.ts';

type Mapping = AttentionSpec['kvMapping'];

const MAPPINGS: Mapping[] = ['grouped', 'remainder', 'first'];

export const gqaMapping: TensorCause = {
  id: 'gqa-mapping',
  inRuntime: 'The attention kernel, or the code that repeats K and V: it tiles the heads where it should repeat each.',
  fix: 'Give query head h the KV head floor(h / (heads / KV heads)).',
  propose(site) {
    const attention = suspectedAttention(site);
    if (!attention) return [];
    return otherMappings(attention, attention.kvMapping).map(({ kvMapping, contrast }) => ({
      patch: () => ({ attention: { kvMapping } }),
      explain: () => `The query heads read KV heads ${contrast}.`,
    }));
  },
};

/** Each mapping that differs from the right one, with the heads of both in words. */
export function otherMappings(
  heads: Omit<Heads, 'headDim'>,
  correct: Mapping,
): { kvMapping: Mapping; contrast: string }[] {
  const headsBy = (mapping: Mapping): string =>
    integers(0, heads.numHeads - 1)
      .map((head) => kvHeadOf(head, heads, mapping))
      .join(', ');
  return MAPPINGS.filter((mapping) => headsBy(mapping) !== headsBy(correct)).map((kvMapping) => ({
    kvMapping,
    contrast: `${headsBy(kvMapping)}; the source has ${headsBy(correct)}`,
  }));
}
