import { integers } from '../../../compute/arrays.ts';
import { POOL_MODES, type PoolSpec } from '../../../model/graph/settings.ts';
import type { Site, TensorCause } from '../../search/hypothesis.ts';
import { suspectsOf } from '../sites.ts';

const POOLED_FROM: Record<PoolSpec['mode'], string> = {
  mean: 'the mean of the tokens',
  cls: 'the first token, CLS',
  last: 'the last token',
  max: "each dimension's maximum",
  sum: 'the sum of the tokens',
};

export const pooling: TensorCause = {
  id: 'pooling',
  inRuntime: "The runtime's pooling option, which often has a default of its own, such as llama.cpp's --pooling.",
  inFiles: '1_Pooling/config.json, which a converter may not read, or the GGUF key pooling_type.',
  fix: "Pool as the source's 1_Pooling/config.json says.",
  propose(site) {
    const correct = suspectsOf(site, 'pool')[0]?.settings.mode;
    return POOL_MODES.filter((mode) => correct && mode !== correct).map((mode) => ({
      patch: () => ({ pooling: mode }),
      explain: () => `The vector is ${POOLED_FROM[mode]}; the source takes ${POOLED_FROM[correct]}.`,
    }));
  },
};

export const tokenTypes: TensorCause = {
  id: 'token-types',
  inRuntime: "The token_type_ids input. It is easily filled with the attention mask's ones, or exchanged with it.",
  fix: 'Give every token of a single text type 0.',
  propose(site) {
    const embeddings = suspectsOf(site, 'module').find(({ name }) => name === 'embeddings');
    if (!embeddings?.settings.runner.hasTokenTypes()) return [];
    return [
      {
        patch: () => ({ inputs: { tokenType: 1 } }),
        explain: () => 'Every token has type 1 in token_type_ids; the source gives type 0.',
      },
    ];
  },
};

export const paddingMask: TensorCause = {
  id: 'padding-mask',
  inRuntime: 'The attention_mask input, or the kernel that should apply it.',
  fix: 'Hide the pad tokens from attention, and leave them out of the pooling.',
  propose(site) {
    // A causal model sees no padding that follows.
    const spansLayers = site.suspects.some(({ layer }) => layer !== null);
    if (!spansLayers || site.reference.stages().some(({ name }) => name === 'logits')) return [];
    return [
      {
        parameter: { choices: likelyPadding(site) },
        patch: (padding) => ({ inputs: { padding } }),
        explain: (padding) =>
          `The tokens also attend to ${padding} pad tokens after them: attention_mask is not applied.`,
      },
    ];
  },
};

/** Up to a longer text in the batch, or to a round length. */
function likelyPadding({ sequence: { tokens }, reference }: Site): number[] {
  const toRoundLengths = integers(4, 9).map((power) => 2 ** power - tokens.length);
  return [...integers(1, 24), ...toRoundLengths].filter(
    (count) => count > 0 && tokens.length + count <= reference.maxPositions,
  );
}
