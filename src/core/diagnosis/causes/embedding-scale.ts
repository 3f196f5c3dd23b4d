import { formatSetting } from '../../wording.ts';
import type { TensorCause } from '../search/hypothesis.ts';
import { configKey } from './names.ts';

export const embeddingScale: TensorCause = {
  id: 'embedding-scale',
  inRuntime:
    'The step after the embedding lookup. Gemma multiplies by the square root of the hidden size, which no key of ' +
    'its config states.',
  inFiles: 'output.scaleEmbeddings in an RDRR manifest, or a converter that folds the scale into the table.',
  fix: "Multiply the embeddings by the source's scale, once.",
  propose(site) {
    if (!site.suspects.some(({ name }) => name === 'embeddings')) return [];
    const correct = site.settings.embeddingScale;
    const { hiddenSize } = site.reference;
    const likely = [1, Math.sqrt(hiddenSize), hiddenSize, 1 / Math.sqrt(hiddenSize)];
    return [
      {
        parameter: { low: 1e-3, high: 1e4, logarithmic: true, likely, correct },
        patch: (scale) => ({ embeddingScale: scale }),
        explain: (scale) =>
          `Embeddings are multiplied by ${formatSetting(scale)}; the source says ${formatSetting(correct)}${configKey(site, 'embeddingScale')}.`,
      },
    ];
  },
};
