// The examination's questions. Each can show a fault that those before it cannot.
import { FaultlineError } from '../../errors.ts';
import { attentionsOf } from '../../model/graph/read-settings.ts';
import type { ChatMessage, Model, Tokenizer } from '../../model/model.ts';
import type { Prompt } from '../../model/tokenizer/prompt.ts';
import { advance, type Task } from '../../task.ts';
import { count } from '../../wording.ts';
import { builtInPrompt } from '../tokens/built-in-prompt.ts';
import type { Interview } from './interview.ts';
import { isScored, type CheckId, type Passage } from './passage.ts';
import type { Question } from './server.ts';
import { isRefusal } from './wire/transport.ts';

/** In tokens. A trial costs as much as its passage is long, and only generated tokens are evidence. */
const SHORT_PROMPTS = [6, 26, 12, 18, 8, 22];
/** Choices alone say far less than log-probabilities, so more of them are asked for. */
const ANSWER_TOKENS = { scored: 20, chosen: 64 };
/** llama.cpp and Ollama run a prompt this many tokens at a time. */
const PREFILL_CHUNK = 512;
/** Past this, passing the window would take minutes. */
const LONGEST_WINDOW = 1024;
const PAST = 16;
/** In nats. Rounding alone could tip a narrower choice. */
const LEAST_LEAD = 0.2;

export interface Plan {
  interview: Interview;
  reference: Model;
  tokenizer: Tokenizer;
  /** A prompt of the user's own. */
  own: { text: string; isChat: boolean } | null;
  /** The length of the long prompt, where the user chose one. */
  longTokens?: number;
  task: Task;
}

async function hear(
  { interview }: Plan,
  check: CheckId,
  prompt: Prompt | number[],
  options: Omit<Question, 'input'>,
): Promise<Passage | null> {
  const passage = await interview.ask(check, prompt, options);
  if (passage) interview.testimony.passages.push(passage);
  return passage;
}

/** All but the long prompt. */
export async function askShortQuestions(plan: Plan): Promise<void> {
  const { interview, own } = plan;
  const canChat = chatProblem(plan) === null;
  if (!interview.server.takes.text && !canChat) {
    const message = `The server has only a chat route, and ${chatProblem(plan)}. Give the chat model as the reference.`;
    throw new FaultlineError('no-chat-template', message);
  }
  requireRoomForLongPrompt(plan);
  const isTokenized = await askForTokens(plan);
  if (canChat) await askForTemplate(plan);
  const short = await askShortPrompts(plan);
  await askAgain(plan, short);
  // Only now is it known whether a count that is off by one is a BOS.
  if (!isTokenized) {
    await interview.ask('tokens', interview.promptOf(await builtInPrompt(plan.reference)), { maxTokens: 1 });
  }

  const maxTokens = short.some(isScored) ? ANSWER_TOKENS.scored : ANSWER_TOKENS.chosen;
  if (own) await hear(plan, 'own', interview.promptOf(own.text, own.isChat || undefined), { maxTokens });
  if (canChat) {
    await hear(plan, 'chat', interview.promptOf(interview.teller.question(), true), { maxTokens: maxTokens / 2 });
  } else for (const check of ['template', 'chat'] as const) interview.skip(check, chatProblem(plan) as string);
  await askForStop(plan, canChat);
  await hear(plan, 'defaults', interview.promptOf(interview.teller.refrain()), { maxTokens: 16, keepsDefaults: true });
  const closeCall = closestRepeat(short);
  if (closeCall) await hear(plan, 'defaults', closeCall, { maxTokens: 4, keepsDefaults: true });
}

/** The tokens after which the server most narrowly chose to repeat one. A slight penalty would tip that choice. */
function closestRepeat(passages: Passage[]): number[] | undefined {
  const repeats = passages.flatMap(({ tokens, rows }) =>
    rows.flatMap(({ at, ids, logprobs }) => {
      const before = tokens.slice(0, at + 1);
      const lead = logprobs[0] - logprobs[ids.findIndex((id) => !before.includes(id))];
      return lead > LEAST_LEAD ? [{ before, lead }] : [];
    }),
  );
  return repeats.sort((a, b) => a.lead - b.lead)[0]?.before;
}

/** Null where the reference can render a chat. */
function chatProblem({ interview, tokenizer }: Plan): string | null {
  if (tokenizer.chatTemplate === null) return 'the reference has no chat template';
  try {
    interview.promptOf('Hello', true);
    return null;
  } catch (error) {
    if (error instanceof FaultlineError) return "the reference's chat template cannot render this chat";
    throw error;
  }
}

/** Whether the server gave its IDs. */
async function askForTokens({ interview, reference, own, task }: Plan): Promise<boolean> {
  advance(task, { label: 'Asking the server: token IDs' });
  const texts = [await builtInPrompt(reference), ...(own && !own.isChat ? [own.text] : [])];
  for (const text of texts) {
    const ids = await interview.server.tokenize?.(text).catch((error: unknown) => {
      if (isRefusal(error)) return null;
      throw error;
    });
    if (!ids) return false;
    interview.testimony.tokenized.push({ check: 'tokens', prompt: { text }, count: ids.length, ids, source: 'given' });
  }
  return true;
}

async function askForTemplate({ interview, tokenizer }: Plan): Promise<void> {
  const first = interview.promptOf('Where is the owl?', true).messages as ChatMessage[];
  const later = [...first, { role: 'assistant', content: 'At the bridge.' }, { role: 'user', content: 'And Kai?' }];
  for (const messages of [first, later]) {
    const { text, ids } = (await interview.server.render?.(messages)) ?? {};
    const own = ids ?? (text === undefined ? null : tokenizer.encode(text, { addSpecialTokens: false }));
    // Without IDs, whether the server adds a BOS shows only in its count, which the chat's answer gives.
    const [expected] = tokenizer.encode(tokenizer.renderChat(messages), { addSpecialTokens: false });
    if (!own || (!ids && expected === tokenizer.bosId && own[0] !== expected)) return;
    const prompt = { text: text ?? renderingOf(own, tokenizer, expected), messages };
    const source = ids ? 'given' : 'shown';
    interview.testimony.tokenized.push({ check: 'template', prompt, count: own.length, ids: own, source });
  }
}

/** The text of a chat's IDs, less a BOS that the template does not write. */
function renderingOf(ids: number[], tokenizer: Tokenizer, expectedFirst: number): string {
  return tokenizer.decode(ids[0] === tokenizer.bosId && expectedFirst !== ids[0] ? ids.slice(1) : ids);
}

/** Two, or more where the answers end early. */
async function askShortPrompts(plan: Plan): Promise<Passage[]> {
  const passages: Passage[] = [];
  let maxTokens = ANSWER_TOKENS.scored;
  for (const [index, length] of SHORT_PROMPTS.entries()) {
    const rows = passages.reduce((sum, passage) => sum + passage.rows.length, 0);
    if (index >= 2 && rows >= 1.6 * maxTokens) break;
    const passage = await hear(plan, 'short', plan.interview.story(length), { maxTokens, scoresPrompt: true });
    if (passage) passages.push(passage);
    if (passage?.rows.length && !isScored(passage)) maxTokens = ANSWER_TOKENS.chosen;
  }
  return passages;
}

/** The same tokens by other paths: through prefill, a second time, and from the prefix cache. */
async function askAgain(plan: Plan, short: Passage[]): Promise<void> {
  const usable = short.filter(({ tokens, promptTokens }) => tokens.length > promptTokens + 2);
  const [first, last] = [usable[0], usable[usable.length - 1]];
  if (!first || !isScored(first) || !plan.interview.server.takes.text) {
    const reason = first && !isScored(first) ? 'the server gives no log-probabilities' : 'no answer could be sent back';
    for (const check of ['prefill', 'repeat', 'cache'] as const) plan.interview.skip(check, reason);
    return;
  }
  const upTo = ({ tokens, promptTokens }: Passage, share: number): number[] =>
    tokens.slice(0, promptTokens + Math.ceil(share * (tokens.length - promptTokens)));
  await hear(plan, 'cache', upTo(last, 0.15), { maxTokens: 6, usesCache: true });
  await hear(plan, 'repeat', upTo(first, 0), { maxTokens: 6 });
  for (const share of [0.25, 0.5]) await hear(plan, 'prefill', upTo(first, share), { maxTokens: 1 });
}

/** A finished reply, after which a chat model all but surely ends. */
async function askForStop(plan: Plan, canChat: boolean): Promise<void> {
  const { interview, tokenizer } = plan;
  const chat = canChat ? interview.promptOf('Say yes.', true) : null;
  const reply = tokenizer.encode('Yes.', { addSpecialTokens: false });
  const finished = chat ? [...interview.idsOf(chat), ...reply] : interview.idsOf({ text: 'They went home. The end.' });
  const canContinue = interview.server.takes.tokens || interview.spell(finished) !== null;
  await hear(plan, 'stop', chat && !canContinue ? chat : finished, { maxTokens: 6 });
}

function requireRoomForLongPrompt({ interview, longTokens = 0 }: Plan): void {
  const most = interview.room - ANSWER_TOKENS.chosen / 2;
  if (longTokens <= Math.max(0, most)) return;
  const message =
    `The context of the server and the reference holds a prompt of at most ${count(most, 'token')} with its answer. ` +
    'Lower --prompt-tokens, or start the server with a longer context.';
  throw new FaultlineError('does-not-fit', message, { mostTokens: most });
}

/** One that passes a prefill chunk and the sliding window, as far as the context and the time allow. */
export async function askLongQuestion(plan: Plan): Promise<Passage | null> {
  const { interview, reference } = plan;
  const windows = attentionsOf(reference.spec).flatMap(({ window }) => window ?? []);
  const usual = Math.max(PREFILL_CHUNK, ...windows.filter((size) => size <= LONGEST_WINDOW)) + PAST;
  const wanted = plan.longTokens ?? usual;
  const isTextAlone = !interview.testimony.passages.some(isScored);
  const maxTokens = isTextAlone ? ANSWER_TOKENS.chosen / 2 : ANSWER_TOKENS.scored / 2;
  const overhead = interview.idsOf(interview.promptOf('')).length;
  return interview.ask('long', interview.story(Math.min(wanted, interview.room - maxTokens - overhead)), { maxTokens });
}

/** What the longest passage did not reach, each as a sentence. */
export function unreached({ spec }: Model, longest: number): string[] {
  const widest = Math.max(0, ...attentionsOf(spec).map(({ window }) => window ?? 0));
  return [
    ...(widest >= longest ? [`The sliding window of ${widest} tokens, which these ${longest} do not pass.`] : []),
    ...(longest <= PREFILL_CHUNK ? [`A prompt of more than one prefill chunk of ${PREFILL_CHUNK} tokens.`] : []),
  ];
}
