import { enclosingDifference } from '../tokens/align.ts';
import { spell, type TokenCause } from '../tokens/token-cause.ts';

export const specialTokens: TokenCause = {
  id: 'special-tokens',
  inRuntime: "The runtime's parse_special switch.",
  inFiles: 'The token types in a GGUF (a marker stored as normal), or added_tokens in tokenizer.json.',
  fix: 'Match each special token whole before the rest of the text is split.',
  propose({ tokenizer, expected, actual }) {
    const timesIn = (ids: number[], id: number): number => ids.filter((other) => other === id).length;
    const lost = [...new Set(expected)].filter(
      (id) => tokenizer.specialIds.has(id) && timesIn(actual, id) < timesIn(expected, id),
    );
    const isSpelledOut = (id: number): boolean => tokenizer.decode(actual).includes(tokenizer.decode([id]));
    if (lost.length === 0 || !lost.every(isSpelledOut)) return [];
    const explanation = `Markers are cut into ordinary pieces; the source has one token for each: ${spell(tokenizer, lost)}.`;
    const everyMarker = { patch: { splitSpecialTokens: true }, explanation };
    if (tokenizer.decode(actual) !== tokenizer.decode(expected)) return [everyMarker];
    return [everyMarker, { patch: { rewrite: [enclosingDifference(expected, actual)] }, explanation }];
  },
};
