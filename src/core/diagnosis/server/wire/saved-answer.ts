// A response that someone saved, whole or as a stream, or its bare text.
import type { Answer, ServerKind } from '../server.ts';
import { kindOfReply, readAnswer } from './read-answer.ts';
import { at, parseReply, textAt } from './values.ts';

export interface SavedAnswer {
  kind: ServerKind;
  answer: Answer;
  /** Whether someone copied the text by hand, and so may have lost a space or kept the prompt. */
  isPasted: boolean;
  /** Where the response itself says so: its prompt with any BOS spelled out, and that it was decoded greedily. */
  prompt?: string;
  isGreedy?: boolean;
}

export function pastedAnswer(text: string): SavedAnswer {
  return { kind: 'openai', isPasted: true, answer: { text, hasReasoning: false, isChat: false, steps: [] } };
}

/** Null where the text holds no response of a server. */
export function readSavedAnswer(text: string): SavedAnswer | null {
  const whole = parseReply(text);
  const replies = whole === undefined ? chunksOf(text) : [whole];
  const parts = replies.flatMap((reply) => readAnswer(reply) ?? []);
  if (parts.length === 0) return null;
  const last = replies[replies.length - 1];
  const kind = kindOfReply(last);
  const setting = (key: string): unknown => at(last, `generation_settings.${key}`);
  const isPlain = ['presence_penalty', 'frequency_penalty', 'dry_multiplier'].every((key) => !setting(key));
  return {
    kind,
    // Each chunk of SGLang's own route repeats all that came before.
    answer: at(last, 'meta_info') ? parts[parts.length - 1] : joined(parts),
    isPasted: false,
    prompt: textAt(last, 'prompt'),
    isGreedy: setting('temperature') === 0 && setting('repeat_penalty') === 1 && isPlain,
  };
}

/** Server-sent events, or Ollama's lines of JSON. */
function chunksOf(text: string): unknown[] {
  const lines = text.split('\n').map((line) => line.replace(/^data:/, '').trim());
  return lines.filter((line) => line.startsWith('{')).flatMap((line) => parseReply(line) ?? []);
}

function joined(parts: Answer[]): Answer {
  const lastGiven = <Key extends keyof Answer>(key: Key): Answer[Key] | undefined =>
    parts.findLast((part) => part[key] !== undefined)?.[key];
  const tokenIds = parts.flatMap((part) => part.tokenIds ?? []);
  return {
    text: parts.map(({ text }) => text).join(''),
    hasReasoning: parts.some(({ hasReasoning }) => hasReasoning),
    isChat: parts.some(({ isChat }) => isChat),
    isSampled: lastGiven('isSampled'),
    steps: parts.flatMap(({ steps }) => steps),
    // llama-server sends no chunk for a token that ends inside a character, so a stream's IDs are not known to be whole.
    tokenIds: parts.length === 1 && tokenIds.length > 0 ? tokenIds : undefined,
    promptIds: lastGiven('promptIds'),
    promptCount: lastGiven('promptCount'),
    promptTops: lastGiven('promptTops'),
    stop: lastGiven('stop'),
  };
}
