import type { RuntimeConfig } from '../../core/config/runtime-config.ts';
import { builtInPrompt } from '../../core/diagnosis/tokens/built-in-prompt.ts';
import type { Prompt } from '../../core/diagnosis/tokens/judge-tokens.ts';
import { requireWithinLimit } from '../../core/formats/limits.ts';
import type { Model } from '../../core/model/model.ts';

/** Enough to go through the KV cache several times; each step reads every weight again. */
export const DEFAULT_DECODE_STEPS = 4;

/** The text that a request asks for: its own, the runtime config's, or none. */
export function askedPrompt(request: { prompt?: string }, config: RuntimeConfig): string | undefined {
  const text = request.prompt ?? config.inference.prompt;
  if (text !== undefined) requireWithinLimit('promptCharacters', text.length, 'The prompt, in characters');
  return text;
}

/** What `model` is given for a text: a chat is put through its own template, or `fallback`'s where it has none. */
export async function promptFor(
  model: Model,
  text: string | undefined,
  chat: boolean,
  fallback = model,
): Promise<Prompt> {
  const content = text ?? (await builtInPrompt(fallback));
  if (!chat) return { text: content };
  const messages = [{ role: 'user', content }];
  const own = await model.tokenizer();
  return { text: (own.chatTemplate === null ? await fallback.tokenizer() : own).renderChat(messages), messages };
}

/** Whether a config changes what only our own engines can change. */
export function patchesTheRun({ model, kernels }: RuntimeConfig): boolean {
  return Object.keys({ ...model, ...kernels }).length > 0;
}
