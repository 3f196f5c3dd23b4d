import type { ChatMessage, Tokenizer } from '../model.ts';

/** A model's input: its text, and the chat that this was rendered from. */
export interface Prompt {
  text: string;
  messages?: ChatMessage[];
}

/** Transformers adds no BOS to a chat, whose template has written any it needs. */
export function encodePrompt(tokenizer: Tokenizer, { text, messages }: Prompt): number[] {
  return tokenizer.encode(messages ? tokenizer.renderChat(messages) : text, { addSpecialTokens: !messages });
}
