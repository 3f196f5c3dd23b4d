import type { Tokenizer } from '../model/model.ts';

/** What the tokenizer does put around a text, whatever its config says. */
export function addedEnds(tokenizer: Tokenizer): { addBosToken: boolean; addEosToken: boolean } {
  const bare = tokenizer.encode('a', { addSpecialTokens: false });
  const framed = tokenizer.encode('a');
  return { addBosToken: framed[0] !== bare[0], addEosToken: framed.at(-1) !== bare.at(-1) };
}
