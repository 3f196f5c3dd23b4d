import { hasTiedHead, HEAD } from '../../model/graph/head.ts';
import type { TensorHypothesis, TensorCause } from '../search/hypothesis.ts';

export const outputHead: TensorCause = {
  id: 'output-head',
  inRuntime: 'The loader, where it reads tie_word_embeddings.',
  inFiles:
    'tie_word_embeddings in the config or manifest. A GGUF without output.weight is run as tied, so a converter ' +
    'that drops the head ties it.',
  fix: 'Use the embedding table as the head exactly where the source ties them.',
  propose({ suspects, reference, files }) {
    if (!suspects.some((stage) => stage.name === HEAD)) return [];
    if (reference.stage(HEAD).weights[0].name !== 'embed_tokens.weight') {
      const explain = (): string => 'The logits come from the embedding table; the source has a head of its own.';
      return [{ patch: () => ({ tiedHead: true }), explain }];
    }
    const untied = 'the source ties it to the embedding table';
    const explain = (): string => `The logits come from a separate lm_head.weight; ${untied}.`;
    const hypotheses: TensorHypothesis[] = [
      { patch: () => ({ logitFill: { from: 0, value: 0 } }), explain: () => `The head is all zeros; ${untied}.` },
      { patch: () => ({ tiedHead: false }), explain },
    ];
    if (files && !hasTiedHead(files.model.spec)) {
      const weights = { 'lm_head.weight': { from: files.path } };
      hypotheses.push({ patch: () => ({ tiedHead: false, weights }), explain });
    }
    return hypotheses;
  },
};
