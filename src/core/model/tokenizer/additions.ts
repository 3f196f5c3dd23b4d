// What a tokenizer does add to a text, whatever its config says.
import type { Tokenizer } from '../model.ts';

export function addedEnds(tokenizer: Tokenizer): { addBosToken: boolean; addEosToken: boolean } {
  const bare = tokenizer.encode('a', { addSpecialTokens: false });
  const framed = tokenizer.encode('a');
  return { addBosToken: framed[0] !== bare[0], addEosToken: framed.at(-1) !== bare.at(-1) };
}

/** Whether a text gets SentencePiece's leading space. */
export function addsSpace(tokenizer: Tokenizer): boolean {
  return tokenizer.piece(tokenizer.encode('a', { addSpecialTokens: false })[0])?.startsWith('▁') ?? false;
}
