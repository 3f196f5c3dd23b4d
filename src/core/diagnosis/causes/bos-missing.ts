import { leadingCount, spell, type TokenCause, type TokenHypothesis } from '../tokens/token-cause.ts';

export const bosMissing: TokenCause = {
  id: 'bos-missing',
  inRuntime: 'A call to the tokenizer with add_special_tokens off.',
  inFiles: 'The GGUF key tokenizer.ggml.add_bos_token, or tokenizer.addBosToken in an RDRR manifest.',
  fix: 'Start the prompt with one BOS token.',
  propose({ tokenizer, expected, actual }) {
    const { bosId } = tokenizer;
    if (bosId === null || expected[0] !== bosId || leadingCount(actual, bosId) > 0) return [];
    const lacks = `The prompt lacks the BOS token ${spell(tokenizer, [bosId])} that the source starts with`;
    const absent: TokenHypothesis = { patch: { bos: 'none' }, explanation: `${lacks}.` };
    if (!tokenizer.specialIds.has(actual[0])) return [absent];
    const replaced = {
      patch: { rewrite: [{ from: [bosId], to: [actual[0]] }] },
      explanation: `${lacks}: ${spell(tokenizer, [actual[0]])} stands in its place.`,
    };
    return [absent, replaced];
  },
};
