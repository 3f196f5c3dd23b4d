import { rowOf } from '../../trace/rows.ts';
import { formatSetting } from '../../wording.ts';
import type { SamplingCause } from '../sampling/sampling-cause.ts';
import type { CauseText, TensorCause } from '../search/hypothesis.ts';

/** Stands for minus infinity, which JSON lacks. */
const MASKED = -1e30;

const TEXT: CauseText = {
  id: 'vocab-padding',
  inRuntime:
    "The vocabulary's size. The config's, the tokenizer's and the one a kernel rounds to are often three " +
    'different numbers.',
  fix: 'Compute a logit for every token of the tokenizer, and keep any padding from being sampled.',
};

/** The logits of the last tokens are not computed. */
export const vocabPadding: TensorCause = {
  ...TEXT,
  propose({ stage, recording, tokenizerSize, layer }) {
    if (layer || stage.step !== 'logits' || recording.kind !== 'dense') return [];
    const value = recording.values[recording.width - 1];
    const isFilled = (token: number): boolean =>
      recording.rows.every((_, row) => rowOf(recording, row)[token] === value);
    let from = recording.width;
    while (from > 0 && isFilled(from - 1)) from--;
    if (from === 0 || from === recording.width) return [];
    const which =
      from >= tokenizerSize ? 'They are padding' : `The tokenizer has ${formatSetting(tokenizerSize)} tokens`;
    return [
      {
        patch: () => ({ logitFill: { from, value: Math.max(value, MASKED) } }),
        explain: () =>
          `Logits ${from} to ${recording.width - 1} are all ${formatSetting(value)}, whatever the input. ${which}.`,
      },
    ];
  },
};

/** The logits are padded past the model's vocabulary, and a padding entry wins. */
export const sampledPadding: SamplingCause = {
  ...TEXT,
  propose({ wrong, vocabSize }) {
    const padding = wrong.find(({ token }) => token >= vocabSize);
    if (!padding) return null;
    const { token, index, logits } = padding;
    return {
      confirmed: token < logits.length,
      explanation: `Token ${index} is ${token}, past the model's vocabulary of ${formatSetting(vocabSize)}: padding was sampled.`,
      // No setting gives the reference a token that it lacks.
      patch: {},
    };
  },
};
