// One reader for the answers of every route, live or saved. They are told apart by their fields.
import { isRecord } from '../../../formats/json.ts';
import { isCount } from '../../../formats/shape.ts';
import type { Answer, AnswerStep, ListedToken, ServerKind } from '../server.ts';
import { at, countAt, idsAt, listAt, textAt } from './values.ts';

const TEXT_FIELDS = [
  'choices.0.text',
  'choices.0.message.content',
  'choices.0.delta.content',
  'message.content',
  'response',
  'content',
];
const REASONING_FIELDS = ['choices.0.message', 'choices.0.delta']
  .flatMap((part) => [`${part}.reasoning_content`, `${part}.reasoning`])
  .concat('message.thinking', 'thinking');

/** Null where it is no answer of a server. */
export function readAnswer(reply: unknown): Answer | null {
  if (isRecord(at(reply, 'meta_info'))) return fromSglang(reply);
  if (at(reply, 'object') === 'response') return fromResponses(reply);
  const isAnswer = listAt(reply, 'choices') || ['done', 'stop'].some((key) => typeof at(reply, key) === 'boolean');
  if (!isAnswer) return null;
  return {
    text: textAt(reply, ...TEXT_FIELDS) ?? '',
    hasReasoning: REASONING_FIELDS.some((field) => textAt(reply, field)),
    isChat: ['choices.0.message', 'choices.0.delta', 'message'].some((field) => isRecord(at(reply, field))),
    steps: stepsOf(reply),
    tokenIds: idsAt(reply, 'choices.0.token_ids', 'tokens'),
    promptIds: idsAt(reply, 'choices.0.prompt_token_ids', 'prompt_token_ids'),
    promptCount: countAt(reply, 'usage.prompt_tokens', 'tokens_evaluated', 'prompt_eval_count') || undefined,
    promptTops: listAt(reply, 'choices.0.prompt_logprobs', 'prompt_logprobs')?.map(fromMapOfIds),
    stop: stopOf(reply),
  };
}

function stepsOf(reply: unknown): AnswerStep[] {
  const entries = listAt(reply, 'choices.0.logprobs.content', 'completion_probabilities', 'logprobs');
  if (entries) {
    return entries.map((entry) => {
      const top = listAt(entry, 'top_logprobs') ?? [];
      // mlx-lm puts any one of the likeliest tokens where the chosen one belongs, and gives no bytes.
      const namesAnother = top.length > 0 && isCount(at(entry, 'id')) && at(entry, 'bytes') === undefined;
      return { ...(!namesAnother && identify(entry)), top: top.map(fromEntry) };
    });
  }
  // The older form of the completions route.
  const tops = listAt(reply, 'choices.0.logprobs.top_logprobs') ?? [];
  return (listAt(reply, 'choices.0.logprobs.tokens') ?? []).map((token, index) => ({
    ...identify({ token }),
    top: Object.entries(isRecord(tops[index]) ? tops[index] : {}).map(([token, logprob]) =>
      fromEntry({ token, logprob }),
    ),
  }));
}

function identify(entry: unknown): Pick<ListedToken, 'id' | 'text'> {
  const text = textAt(entry, 'token');
  const spelledId = /^token_id:(\d{1,9})$/.exec(text ?? '');
  return spelledId ? { id: Number(spelledId[1]) } : { id: countAt(entry, 'id'), text };
}

function fromEntry(entry: unknown): ListedToken {
  return { ...identify(entry), logprob: numberOrNan(at(entry, 'logprob')) };
}

function numberOrNan(value: unknown): number {
  return typeof value === 'number' ? value : NaN;
}

/** vLLM's `{"504": {"logprob": -1.2, "rank": 1}}`. */
function fromMapOfIds(entries: unknown): ListedToken[] {
  return Object.entries(isRecord(entries) ? entries : {})
    .filter(([id]) => /^\d{1,9}$/.test(id))
    .map(([id, entry]) => ({ id: Number(id), logprob: numberOrNan(at(entry, 'logprob')) }));
}

function stopOf(reply: unknown): Answer['stop'] {
  const reason = textAt(reply, 'choices.0.finish_reason', 'stop_type', 'done_reason', 'meta_info.finish_reason.type');
  if (reason === 'length' || reason === 'limit') return 'length';
  const stopString = textAt(
    reply,
    'choices.0.stop_reason',
    'choices.0.matched_stop',
    'meta_info.finish_reason.matched',
  );
  return (reason === 'stop' || reason === 'eos') && stopString === undefined ? 'eos' : undefined;
}

/** SGLang's /generate lists each token as [logprob, id, text]. */
function fromSglang(reply: unknown): Answer {
  const listOf = (key: string): unknown[] => listAt(reply, `meta_info.${key}`) ?? [];
  const idsOf = (key: string): number[] | undefined => idsAt({ ids: listOf(key).map((one) => at(one, '1')) }, 'ids');
  const topsOf = (key: string): ListedToken[][] =>
    listOf(key).map((top) =>
      (Array.isArray(top) ? top : []).map((one) => ({ id: countAt(one, '1'), logprob: numberOrNan(at(one, '0')) })),
    );
  const promptCount = countAt(reply, 'meta_info.prompt_tokens');
  const [tokenIds, promptIds] = [idsOf('output_token_logprobs'), idsOf('input_token_logprobs')];
  const hasPrompt = promptIds?.length === promptCount;
  const tops = topsOf('output_top_logprobs');
  return {
    text: textAt(reply, 'text') ?? '',
    hasReasoning: false,
    isChat: false,
    steps: (tokenIds ?? []).map((id, index) => ({ id, top: tops[index] ?? [] })),
    tokenIds,
    promptCount,
    // Among the prompt's IDs, it writes 0 for the vocabulary's last too.
    promptIds: hasPrompt && !promptIds?.includes(0) ? promptIds : undefined,
    promptTops: hasPrompt ? topsOf('input_top_logprobs') : undefined,
    stop: stopOf(reply),
  };
}

/** OpenAI's Responses route. It lists no token of a reasoning part, so what follows one cannot be placed. */
function fromResponses(reply: unknown): Answer {
  const hasReasoning = at(reply, 'output.0.type') !== 'message';
  const content = at(reply, 'output.0.content.0');
  return {
    text: textAt(content, 'text') ?? '',
    hasReasoning,
    isChat: true,
    isSampled: true,
    steps: hasReasoning ? [] : stepsOf(content),
    promptCount: countAt(reply, 'usage.input_tokens') || undefined,
  };
}

/** The server that wrote a reply, by the fields that only it has. */
export function kindOfReply(reply: unknown): ServerKind {
  const has = (field: string): boolean => at(reply, field) !== undefined;
  const fingerprint = textAt(reply, 'system_fingerprint') ?? '';
  if (has('timings') || has('generation_settings')) return 'llama-server';
  if (has('done') || fingerprint === 'fp_ollama') return 'ollama';
  if (has('meta_info') || has('choices.0.matched_stop')) return 'sglang';
  if (has('choices.0.stop_reason')) return 'vllm';
  // The versions of mlx-lm and of MLX.
  if (/^\d+\.\d+\.\d+-\d+\.\d+\.\d+/.test(fingerprint)) return 'mlx-lm';
  return has('stats') ? 'lm-studio' : 'openai';
}
