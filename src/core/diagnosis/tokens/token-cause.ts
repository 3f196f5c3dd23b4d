import type { ChatMessage, Tokenizer } from '../../model/model.ts';
import type { TokenizerPatch } from '../../model/patch/schema.ts';
import type { CauseText } from '../search/hypothesis.ts';

/** A prompt that the candidate tokenized differently. */
export interface TokenSite {
  tokenizer: Tokenizer;
  /** The reference's text and IDs, and the candidate's IDs. */
  text: string;
  expected: number[];
  actual: number[];
  /** Where the prompt is a chat: its messages, and the text that the candidate made of them. */
  chat: { messages: ChatMessage[]; rendered: string } | null;
}

export interface TokenHypothesis {
  patch: TokenizerPatch;
  explanation: string;
}

/** A kind of mistake in making token IDs. It is confirmed where its patch gives exactly the candidate's IDs. */
export interface TokenCause extends CauseText {
  propose(site: TokenSite): TokenHypothesis[];
}

export function leadingCount(ids: readonly number[], id: number | null): number {
  const other = ids.findIndex((value) => value !== id);
  return other < 0 ? ids.length : other;
}

/** `"Ġowl" (351)`, for each ID. */
export function spell(tokenizer: Tokenizer, ids: readonly number[]): string {
  const shown = ids.slice(0, 8).map((id) => `${JSON.stringify(tokenizer.piece(id) ?? '')} (${id})`);
  return ids.length === 0 ? 'nothing' : shown.join(' ') + (ids.length > shown.length ? ' …' : '');
}
