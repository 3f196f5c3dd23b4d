import { DEFAULT_RUNTIME_CONFIG, type RuntimeConfig, STAGE_ALIASES } from '../../core/config/runtime-schema.ts';
import { builtInPrompt } from '../../core/diagnosis/tokens/built-in-prompt.ts';
import { FaultlineError } from '../../core/errors.ts';
import { requireWithinLimit } from '../../core/formats/limits.ts';
import type { Model } from '../../core/model/model.ts';
import type { Prompt } from '../../core/model/tokenizer/prompt.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import type { Trace } from '../../core/trace/trace.ts';

/** Enough to go through the KV cache several times; each step reads every weight again. */
export const DEFAULT_DECODE_STEPS = 4;

/** How a run goes on after its prompt, and what it records: a config's probes add their steps, and its lengths count. */
export function runSettings(
  request: { decodeSteps?: number },
  { inference, shared }: RuntimeConfig,
): Pick<CaptureRequest, 'decodeSteps' | 'sampling' | 'finerSteps'> {
  const { maxTokens } = inference.generation;
  const generated = maxTokens === DEFAULT_RUNTIME_CONFIG.inference.generation.maxTokens ? undefined : maxTokens - 1;
  const aliases: Record<string, string | undefined> = STAGE_ALIASES;
  return {
    decodeSteps: request.decodeSteps ?? shared.debug.trace.maxDecodeSteps ?? generated ?? DEFAULT_DECODE_STEPS,
    sampling: inference.sampling,
    finerSteps: shared.debug.probes.map(({ stage }) => aliases[stage] ?? stage),
  };
}

/** The text that a request asks for: its own, the runtime config's, or none. */
export function askedPrompt(
  request: { prompt?: string; promptTokens?: number },
  config: RuntimeConfig,
): string | undefined {
  const text = request.prompt ?? config.inference.prompt;
  if (text !== undefined && request.promptTokens !== undefined) {
    throw new FaultlineError(
      'usage',
      'Only the built-in prompt can be given a length. Leave out --prompt-tokens, or your own prompt.',
    );
  }
  if (text !== undefined) requireWithinLimit('promptCharacters', text.length, 'The prompt, in characters');
  return text;
}

/** What `model` is given for a text: a chat is put through its own template, or `fallback`'s where it has none. */
export async function promptFor(
  model: Model,
  text: string | undefined,
  { chat, promptTokens }: { chat?: boolean; promptTokens?: number },
  fallback = model,
): Promise<Prompt> {
  const content = text ?? (await builtInPrompt(fallback, promptTokens));
  if (!chat) return { text: content };
  const messages = [{ role: 'user', content }];
  const own = await model.tokenizer();
  return { text: (own.chatTemplate === null ? await fallback.tokenizer() : own).renderChat(messages), messages };
}

/** The same for a run that is yet to be made, whose text and form the config may give too. */
export function promptForRun(
  model: Model,
  request: { prompt?: string; promptTokens?: number; chat?: boolean },
  config: RuntimeConfig,
  fallback = model,
): Promise<Prompt> {
  const chat = request.chat ?? config.inference.chat;
  return promptFor(model, askedPrompt(request, config), { ...request, chat }, fallback);
}

/** A run that is held against a trace must have that trace's prompt. */
export function requireKnownPrompt(followed: Trace, asked: string | undefined): void {
  if (asked !== undefined || followed.metadata.prompt !== undefined) return;
  const message = 'The reference trace does not hold its prompt. Give the exact text with --prompt.';
  throw new FaultlineError('no-prompt', message);
}

/** The tokens that a trace fed after its prompt. */
export function continuationOf({ tokens, metadata }: Trace): number[] {
  return tokens?.slice(metadata.promptTokens ?? Infinity) ?? [];
}

/** Whether a config changes what only our own engines can change. */
export function patchesTheRun({ model, kernels }: RuntimeConfig): boolean {
  return Object.keys({ ...model, ...kernels }).length > 0;
}
