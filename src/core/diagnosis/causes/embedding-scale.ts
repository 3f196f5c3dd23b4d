import type { TensorCause } from '../search/hypothesis.ts';
import { formatSetting } from '../../wording.ts';
import { suspectsOf } from './sites.ts';

export const embeddingScale: TensorCause = {
  id: 'embedding-scale',
  livesIn:
    'The step after the embedding lookup. Gemma multiplies by the square root of the hidden size, which no key ' +
    'of its config states; in RDRR it is output.scaleEmbeddings.',
  fix: "Multiply the embeddings by the source's scale, once.",
  propose(site) {
    if (suspectsOf(site, 'embed').length === 0) return [];
    const { embeddingScale: sound, hiddenSize } = site.reference.spec;
    const likely = [1, Math.sqrt(hiddenSize), hiddenSize, 1 / Math.sqrt(hiddenSize)];
    return [
      {
        parameter: { low: 1e-3, high: 1e4, logarithmic: true, likely, sound },
        patch: (scale) => ({ embeddingScale: scale }),
        explain: (scale) =>
          `Embeddings are multiplied by ${formatSetting(scale)}; the source says ${formatSetting(sound)}.`,
      },
    ];
  },
};
