import { formatSetting } from '../../wording.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { configKey } from './names.ts';
import { suspectedAttention } from './sites.ts';

export const attentionScale: TensorCause = {
  id: 'attention-scale',
  inRuntime:
    "The attention kernel's 1 / sqrt(head size). The head size is not always hidden size / heads, and Gemma has " +
    'query_pre_attn_scalar.',
  inFiles: 'head_dim or query_pre_attn_scalar in the config, or attention.queryPreAttnScalar in an RDRR manifest.',
  fix: "Scale the scores once, by the source's factor.",
  propose(site) {
    const attention = suspectedAttention(site);
    if (!attention) return [];
    const { scale: correct, numHeads, headDim } = attention;
    const { hiddenSize } = site.reference;
    const likely = [
      1,
      correct * correct,
      Math.sqrt(numHeads / hiddenSize),
      1 / Math.sqrt(hiddenSize),
      1 / Math.sqrt(headDim),
    ];
    const both = (scale: number): string => `${formatSetting(scale)}, or 1 / sqrt(${formatSetting(1 / scale ** 2)})`;
    return [
      {
        parameter: { low: correct / 64, high: correct * 32, logarithmic: true, likely, correct },
        patch: (scale) => ({ attention: { scale } }),
        explain: (scale) =>
          `Attention scores are scaled by ${both(scale)}; the source says ${both(correct)}${configKey(site, 'attention.scale')}.`,
      },
    ];
  },
};
