import { leadingCount, spell, type TokenCause } from '../tokens/token-cause.ts';

export const bosDoubled: TokenCause = {
  id: 'bos-doubled',
  inRuntime: 'Two places that each add a BOS: the chat template or the caller, and the tokenizer (add_bos_token).',
  fix: 'Add BOS in one place only, and only for a model that has one. Tokenize a rendered chat with special tokens off.',
  propose({ tokenizer, expected, actual }) {
    // A runtime may give a BOS of its own choosing to a model that has none.
    const [first] = actual;
    if (first !== tokenizer.bosId && !tokenizer.specialIds.has(first)) return [];
    const [count, correct] = [leadingCount(actual, first), leadingCount(expected, first)];
    const isOwn = first === tokenizer.bosId;
    if (count <= correct || count > 2 || (!isOwn && expected[0] === tokenizer.bosId)) return [];
    const starts = `The prompt starts with ${count === 2 ? 'two BOS tokens' : 'a BOS token'}, ${spell(tokenizer, [first])}`;
    return [
      {
        patch: { bos: count === 2 ? 'twice' : 'once', ...(isOwn ? {} : { bosId: first }) },
        explanation: `${starts}; the source has ${correct === 0 ? 'none' : 'one'}.`,
      },
    ];
  },
};
