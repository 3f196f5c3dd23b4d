// A saved response or pasted text, as the testimony of one question that someone else asked.
import { sameItems } from '../../compute/arrays.ts';
import { FaultlineError } from '../../errors.ts';
import type { Tokenizer } from '../../model/model.ts';
import { encodePrompt, type Prompt } from '../../model/tokenizer/prompt.ts';
import type { Meter } from './meter.ts';
import { MOST_GENERATED, toPassage, type Passage, type Row } from './passage.ts';
import { bestReading, otherReadings, SHOWN_BY_ANSWER } from './readings.ts';
import { SERVER_TRAITS, type Answer } from './server.ts';
import { emptyTestimony, type Testimony } from './testimony.ts';
import type { SavedAnswer } from './wire/saved-answer.ts';

export async function readTestimony(
  saved: SavedAnswer,
  own: { text: string; isChat: boolean } | null,
  meter: Meter,
): Promise<Testimony> {
  const testimony = emptyTestimony();
  const { tokenizer, size } = meter.vocabulary;
  const { promptIds, promptCount } = saved.answer;
  const prompt = own && promptFor(own, saved.answer, tokenizer, testimony);
  // llama-server repeats the prompt as it ran it, BOS and all.
  const repeated = saved.prompt === undefined ? undefined : tokenizer.encode(saved.prompt, { addSpecialTokens: false });
  const plain = promptIds ?? (prompt ? encodePrompt(tokenizer, prompt) : repeated);
  if (!plain?.length) {
    throw new FaultlineError(
      'no-prompt',
      'An answer can be judged only with its prompt. Give the exact text with --prompt.',
    );
  }
  if (plain.some((id) => id >= size) || plain.length >= meter.model.maxPositions) {
    throw new FaultlineError(
      'bad-prompt',
      "The prompt does not fit the reference's vocabulary or context. Is it the same model?",
    );
  }

  const answer = saved.isPasted ? await asMeant(saved.answer, own?.text ?? '', plain, meter) : saved.answer;
  const passageOf = (ids: number[]): Passage => toPassage('saved', ids, answer, meter.vocabulary);
  const count = promptIds?.length ?? promptCount;
  let ids: number[] | null = plain;
  let isShown = false;
  if (count !== undefined && count !== plain.length) {
    const others = otherReadings(tokenizer)
      .map((reading) => reading(plain))
      .filter(({ length }) => length === count);
    const best = others.length > 0 ? await bestReading(meter, passageOf(plain), others.map(passageOf)) : null;
    isShown = best !== null && best.left < SHOWN_BY_ANSWER;
    ids = best && isShown ? others[best.index] : null;
  }
  if (!ids) {
    testimony.setAside.push({
      what: `The response counts ${count} tokens in its prompt, and the reference ${plain.length}.`,
      next: 'Check that --prompt is the exact text. If it is, diagnose the running server, whose tokenizer or template differs.',
    });
    return testimony;
  }
  if (prompt && count !== undefined) {
    const isAnother = promptIds && !sameItems(promptIds, encodePrompt(tokenizer, prompt));
    const text = prompt.messages && isAnother ? tokenizer.decode(promptIds) : prompt.text;
    const source = promptIds ? 'given' : isShown ? 'shown' : 'counted';
    testimony.tokenized.push({
      check: prompt.messages ? 'template' : 'tokens',
      prompt: { ...prompt, text },
      count,
      ids,
      source,
    });
  }

  const passage = passageOf(ids);
  const mayBePenalized = !SERVER_TRAITS[saved.kind].hasRawLogprobs;
  const rows = mayBePenalized ? passage.rows.flatMap((row) => withoutSeen(row, passage.tokens)) : passage.rows;
  testimony.passages.push({ ...passage, rows });
  const followed = passage.tokens.length + 1 - passage.promptTokens;
  if (followed >= MOST_GENERATED || followed < answer.steps.length) {
    testimony.warnings.push(`Only the answer's first ${followed} tokens were compared.`);
  }
  return testimony;
}

/** A response's count shows whether its prompt went through the template, as Ollama's /api/generate does unasked. */
function promptFor(
  { text, isChat }: { text: string; isChat: boolean },
  answer: Answer,
  tokenizer: Tokenizer,
  { warnings }: Testimony,
): Prompt {
  const messages = [{ role: 'user', content: text }];
  const asChat = (): Prompt => ({ text: tokenizer.renderChat(messages), messages });
  const hasCount = (prompt: Prompt): boolean => encodePrompt(tokenizer, prompt).length === answer.promptCount;
  if (isChat) return asChat();
  if (hasCount({ text }) || tokenizer.chatTemplate === null || !(answer.isChat || hasCount(asChat()))) return { text };
  warnings.push("The response is that of a chat, so the prompt was taken as the user's message.");
  return asChat();
}

/** Pasted text may begin with its prompt, and may have lost the space that it began with. */
async function asMeant(answer: Answer, prompt: string, ids: number[], meter: Meter): Promise<Answer> {
  const text = prompt && answer.text.startsWith(prompt) ? answer.text.slice(prompt.length) : answer.text;
  const [plain, spaced] = [text, ` ${text}`].map((one) => ({ ...answer, text: one }));
  if (/^\s/.test(text)) return plain;
  const [first, second] = [plain, spaced].map((one) => toPassage('saved', ids, one, meter.vocabulary));
  return ((await bestReading(meter, first, [second]))?.left ?? 1) < 1 ? spaced : plain;
}

/** The request may have had a penalty, which moves only tokens that came before. */
function withoutSeen(row: Row, tokens: number[]): Row[] {
  if (row.logprobs.length === 0) return [row];
  const seen = new Set(tokens.slice(0, row.at + 1));
  const isUnseen = (_: number, index: number): boolean => !seen.has(row.ids[index]);
  const [ids, logprobs] = [row.ids.filter(isUnseen), row.logprobs.filter(isUnseen)];
  return ids.length < 2 ? [] : [{ ...row, ids, logprobs, isComplete: false }];
}
