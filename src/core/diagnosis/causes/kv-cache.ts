import { integers } from '../../compute/arrays.ts';
import type { LayerPatch } from '../../model/patch/schema.ts';
import type { TensorHypothesis, Site, TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention } from './sites.ts';

/** A slot past any sequence. */
const ALL = 2 ** 31 - 1;

export const kvCache: TensorCause = {
  id: 'kv-cache',
  inRuntime: "The cache's write index or the length that the decode kernel reads up to. Prefill does not use either.",
  fix: "Write each step's key and value at its own position before attending, then attend to all positions up to it.",
  propose(site) {
    const { promptTokens, tokens } = site.sequence;
    if (!suspectedAttention(site) || promptTokens === tokens.length) return [];
    const form = (attention: LayerPatch['attention'], mistake: string): TensorHypothesis => ({
      patch: () => ({ attention }),
      explain: () => `Each decode step ${mistake}.`,
    });
    const firstKeys =
      site.isCheap || promptTokens <= 64 ? integers(1, promptTokens) : [1, promptTokens - 1, promptTokens];
    const hypotheses: TensorHypothesis[] = [
      form({ lookahead: -1 }, 'misses the newest key, its own'),
      form({ window: 1 }, 'sees only its own key: the cache is empty'),
      {
        parameter: { choices: integers(2, site.isCheap ? 8 : 2) },
        patch: (missed) => ({ attention: { lookahead: -missed } }),
        explain: (missed) => `Each decode step misses the newest ${missed} keys.`,
      },
      {
        parameter: { choices: firstKeys },
        patch: (firstKey) => ({ attention: { firstKey } }),
        explain: (firstKey) => `Decode steps miss the first ${firstKey} of the prompt's ${promptTokens} keys.`,
      },
      form(
        { cache: { hidden: [promptTokens, ALL] } },
        "sees the prompt's keys and its own, but none of the steps before",
      ),
      form({ lookahead: -1, cache: { hidden: [promptTokens, ALL] } }, "sees only the prompt's keys"),
      form({ cache: { hidden: [promptTokens - 1, promptTokens] } }, "misses the key of the prompt's last token"),
      form({ cache: { hidden: [promptTokens - 1, ALL] } }, "overwrites the slot of the prompt's last token"),
      form({ cache: { zeroed: [0, promptTokens] } }, "finds zeros in the prompt's slots"),
      form({ cache: { zeroed: [0, ALL] } }, 'finds zeros in every slot but its own'),
      form({ cache: { zeroed: [promptTokens, ALL] } }, 'finds zeros in the slots of the steps before it'),
      form(
        { cache: { zeroed: [promptTokens, ALL], ownSlotEmpty: true } },
        'finds zeros in every slot after the prompt',
      ),
      form({ cache: { ownSlotEmpty: true } }, 'reads its own slot before writing it'),
      form({ cache: { extraSlots: 1 } }, 'reads one empty slot past its own'),
      form({ cache: { valueLag: 1 } }, 'pairs each key with the value of the token before'),
      {
        parameter: { choices: capacities(site) },
        patch: (readsUpTo) => ({ attention: { cache: { readsUpTo } } }),
        explain: (slots) => `Each decode step attends to all ${slots} slots of the cache, written or not.`,
      },
    ];
    if (site.layer?.rope) {
      hypotheses.push(
        form({ cache: { unrotated: 'earlier' } }, 'finds the earlier keys as they were before RoPE'),
        form({ cache: { unrotated: 'all' } }, 'finds every key as it was before RoPE'),
      );
    }
    return hypotheses.map((hypothesis) => ({ ...hypothesis, phases: ['decode'] }));
  },
};

function capacities({ sequence: { tokens }, isCheap }: Site): number[] {
  const nextPower = Math.ceil(Math.log2(tokens.length));
  return [tokens.length, ...integers(nextPower, isCheap ? 11 : nextPower).map((power) => 2 ** power)];
}
