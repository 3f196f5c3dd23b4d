import type { LayerPatch } from '../../config/model-patch.ts';
import { integers, type Hypothesis, type TensorCause } from '../search/hypothesis.ts';
import { layerWith } from './sites.ts';

export const kvCache: TensorCause = {
  id: 'kv-cache',
  livesIn: "The cache's write index or the length that the decode kernel reads up to. Prefill does not use either.",
  fix: "Write each step's key and value at its own position before attending, then attend to all positions up to it.",
  propose(site) {
    const { promptTokens, tokens } = site.sequence;
    if (!layerWith(site, 'attention') || promptTokens === tokens.length) return [];
    const form = (attention: LayerPatch['attention'], mistake: string): Hypothesis => ({
      patch: () => ({ attention }),
      explain: () => `Each decode step ${mistake}.`,
    });
    const firstKeys = site.isCheap ? integers(1, promptTokens) : [1, promptTokens - 1, promptTokens];
    const hypotheses: Hypothesis[] = [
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
    ];
    return hypotheses.map((hypothesis) => ({ ...hypothesis, phases: ['decode'] }));
  },
};
