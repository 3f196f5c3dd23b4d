import { integers } from '../../compute/arrays.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';
import { suspectedAttention } from './sites.ts';

export const causalMask: TensorCause = {
  id: 'causal-mask',
  inRuntime: "The prefill kernel's mask. One-token decode steps hide a missing mask.",
  inFiles: 'attention.causal in a GGUF or an RDRR manifest.',
  fix: 'Let token i see exactly the keys up to and including its own.',
  propose(site) {
    const attention = suspectedAttention(site);
    if (!attention) return [];
    const phases: TensorHypothesis['phases'] = ['both', 'prefill'];
    const noMask = 'There is no causal mask: each token of the prompt also sees those after it';
    const hypotheses: TensorHypothesis[] = [
      { phases, patch: () => ({ attention: { causal: false } }), explain: () => `${noMask}.` },
      {
        phases,
        parameter: { choices: [1, -1, ...(site.isCheap ? integers(2, 8) : [])] },
        patch: (lookahead) => ({ attention: { lookahead } }),
        explain: (lookahead) =>
          lookahead < 0
            ? 'The causal mask is off by one: a token does not see its own key.'
            : `The causal mask is off by ${lookahead}: token i sees keys up to i + ${lookahead}.`,
      },
    ];
    if (attention.window === null) return hypotheses;
    // Both are usually one mask, so the window goes with it, in prefill or throughout.
    const withoutWindow: TensorHypothesis = {
      phases,
      patch: () => ({ attention: { causal: false, window: 'none' } }),
      explain: () => `${noMask}, and the window of ${attention.window} is gone with it.`,
    };
    return [...hypotheses, withoutWindow];
  },
};
