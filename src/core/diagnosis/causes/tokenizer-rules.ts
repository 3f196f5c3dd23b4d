import { differencesOf, enclosingDifference } from '../tokens/align.ts';
import { spell, type TokenCause, type TokenHypothesis } from '../tokens/token-cause.ts';

export const tokenizerRules: TokenCause = {
  id: 'tokenizer-rules',
  inRuntime: "The runtime's own normalizer, splitting pattern or merge order.",
  inFiles:
    'The GGUF keys tokenizer.ggml.pre, add_space_prefix and add_eos_token; the merges; or the normalizer and ' +
    'pre-tokenizer of tokenizer.json.',
  fix: "Split and merge by the source's own tokenizer.json, and compare IDs on digits, spaces and punctuation.",
  propose({ tokenizer, expected, actual }) {
    const hypotheses: TokenHypothesis[] = [
      { patch: { leadingSpace: 'add' }, explanation: 'A space is put before the text, which the source does not do.' },
      { patch: { leadingSpace: 'strip' }, explanation: "The text's leading space is dropped, which the source keeps." },
      {
        patch: { appendEos: true },
        explanation: 'An EOS token is put after the prompt, which the source does not do.',
      },
    ];
    const [textOfExpected, textOfActual] = [expected, actual].map((ids) => tokenizer.decode(ids));
    const differences = differencesOf(expected, actual);
    if (differences.length === 0 || lettersOf(textOfExpected) !== lettersOf(textOfActual)) return hypotheses;

    const [{ from, to }] = differences;
    const how = textOfExpected === textOfActual ? 'is cut differently' : 'is spaced or normalized differently';
    const explanation = `The same text ${how}: ${spell(tokenizer, to)}, where the source has ${spell(tokenizer, from)}.`;
    const byRun = differences.every((difference) => difference.from.length > 0) ? [differences] : [];
    const rewrites = [...byRun, [enclosingDifference(expected, actual)]];
    return [...hypotheses, ...rewrites.map((rewrite) => ({ patch: { rewrite }, explanation }))];
  },
};

/** What is left of a text under any normalizer. */
function lettersOf(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/[\s\p{M}]/gu, '');
}
