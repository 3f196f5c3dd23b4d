// An answer in the reference's token IDs: the sequence to feed it, and what the server said at each place.
import type { Tokenizer } from '../../model/model.ts';
import type { Answer, AnswerStep, ListedToken } from './server.ts';
import { idOfText } from './vocabulary.ts';

/** The examination's questions, in its order. */
export type CheckId =
  | 'tokens'
  | 'template'
  | 'short'
  | 'own'
  | 'chat'
  | 'long'
  | 'prefill'
  | 'repeat'
  | 'cache'
  | 'stop'
  | 'defaults'
  | 'saved'
  | 'fresh';

/** What the server said of the token after token `at`. */
export interface Row {
  at: number;
  chosen: number;
  /** First those with a log-probability, or else the chosen one alone; then any that the server ranked below them. */
  ids: number[];
  /** Empty where the server gave only its choice. */
  logprobs: number[];
  /** Whether every token that the server listed is here, so that any other is known to rank below them. */
  isComplete: boolean;
}

export interface Passage {
  check: CheckId;
  /** The prompt, and each generated token that a row follows. */
  tokens: number[];
  promptTokens: number;
  rows: Row[];
  /** The last generated token, which is not among `tokens`. */
  lastToken?: number;
  /** Whether the generated IDs are our own split of the text, which need not be the server's. */
  isRetokenized: boolean;
  /** Whether the server gave the ID of every generated token. */
  hasIds: boolean;
  hasNan: boolean;
  /** Absent where the answer was not followed to its end. */
  stop?: Answer['stop'];
}

/** Below this, a log-probability stands for a token that was ruled out. */
const MASKED = -1000;
/** The distance between two tokens alone is too unsteady to judge. */
const FEWEST_UNPENALIZED = 3;
/** Each row's logits are held whole for a while, so a long answer is judged by its start. */
export const MOST_GENERATED = 192;

export interface Vocabulary {
  tokenizer: Tokenizer;
  /** How many rows the model has. */
  size: number;
}

export function toPassage(check: CheckId, prompt: number[], answer: Answer, vocabulary: Vocabulary): Passage {
  const isRetokenized = !answer.tokenIds && answer.steps.length === 0;
  const all = isRetokenized
    ? splitText(prompt, answer, vocabulary.tokenizer)
    : followSteps(answer, vocabulary.tokenizer);
  const unknownAt = all.findIndex(({ id }) => id >= vocabulary.size);
  const generated = all.slice(0, Math.min(MOST_GENERATED, unknownAt < 0 ? Infinity : unknownAt));
  const isWhole = generated.length === (answer.tokenIds ?? answer.steps).length;

  const promptTops = answer.promptTops?.length === prompt.length ? answer.promptTops : [];
  const ofPrompt = promptTops.map((top, index) => rowOf(index - 1, prompt[index], top, vocabulary));
  const tokens = [...prompt, ...generated.slice(0, -1).map(({ id }) => id)];
  const ofAnswer = generated
    .map(({ id, top }, index) => rowOf(prompt.length - 1 + index, id, top, vocabulary))
    .flatMap((row) => (answer.isSampled && !isRetokenized ? unpenalized(row, tokens) : row));
  const scored = [...ofPrompt, ...ofAnswer].filter(({ at, logprobs }) => at >= 0 && logprobs.length > 0);
  return {
    check,
    tokens,
    promptTokens: prompt.length,
    rows: scored.length > 0 ? scored : ofAnswer,
    lastToken: generated.at(-1)?.id,
    isRetokenized,
    hasIds: answer.tokenIds !== undefined,
    hasNan: generated.some(({ top }) => isAllNan(top)),
    stop: isWhole ? answer.stop : undefined,
  };
}

/** Softmax spreads a NaN over its row. A single one is how JSON writes minus infinity. */
function isAllNan(top: ListedToken[]): boolean {
  return top.length > 0 && top.every(({ logprob }) => Number.isNaN(logprob));
}

export function isScored({ rows }: Passage): boolean {
  return rows.some(({ logprobs }) => logprobs.length > 0);
}

/** Only these rows, and no token after the last that they need. */
export function withRows(passage: Passage, rows: Row[]): Passage {
  const length = Math.max(passage.promptTokens, ...rows.map(({ at }) => at + 1));
  return { ...passage, rows, tokens: passage.tokens.slice(0, length), lastToken: undefined, stop: undefined };
}

export function phaseOf({ promptTokens }: Passage, { at }: Row): 'prefill' | 'decode' {
  return at < promptTokens ? 'prefill' : 'decode';
}

function rowOf(at: number, chosen: number, top: ListedToken[], { tokenizer, size }: Vocabulary): Row {
  const named = top.map(({ id, text = '', logprob }) => ({ id: id ?? idOfText(tokenizer, text) ?? size, logprob }));
  const isUnique = (id: number): boolean => named.filter((other) => other.id === id).length === 1;
  const listed = named
    .filter(({ id, logprob }) => id < size && logprob > MASKED && isUnique(id))
    .sort((a, b) => b.logprob - a.logprob);
  if (listed.length < 2) return { at, chosen, ids: [chosen], logprobs: [], isComplete: true };
  const [ids, logprobs] = [listed.map(({ id }) => id), listed.map(({ logprob }) => logprob)];
  return { at, chosen, ids, logprobs, isComplete: listed.length === top.length };
}

/** A penalty moves only tokens that came before, so the rest keep their distances. None, where too few are left. */
function unpenalized(row: Row, tokens: number[]): Row[] {
  const before = new Set(tokens.slice(0, row.at + 1));
  const kept = [...row.logprobs.keys()].filter((index) => !before.has(row.ids[index]));
  if (kept.length < FEWEST_UNPENALIZED) return [];
  const [ids, logprobs] = [row.ids, row.logprobs].map((all) => kept.map((index) => all[index]));
  return [{ ...row, ids, logprobs, isComplete: false }];
}

interface Generated {
  id: number;
  top: ListedToken[];
}

/** The last token is left out, since the text may end inside it. */
function splitText(prompt: number[], { text, hasReasoning }: Answer, tokenizer: Tokenizer): Generated[] {
  if (hasReasoning) return [];
  // A tokenizer may put a space before a text that stands alone, so the text is split after the prompt's last token.
  const encode = (some: string): number[] => tokenizer.encode(some, { addSpecialTokens: false });
  const start = text.slice(0, 32 * MOST_GENERATED);
  const splits = [tokenizer.decode(prompt.slice(-1)), '\n', ''].map((lead) =>
    encode(lead + start).slice(encode(lead).length),
  );
  const ids = splits.find((split) => tokenizer.decode(split) === start) ?? [];
  return ids.slice(0, -1).map((id) => ({ id, top: [] }));
}

/** The answer's tokens, as far as it is certain that none is missing or mistaken. */
function followSteps({ steps, tokenIds, text, hasReasoning }: Answer, tokenizer: Tokenizer): Generated[] {
  if (tokenIds) {
    let next = 0;
    const isInOrder = steps.length === tokenIds.length;
    return tokenIds.map((id) => ({ id, top: isInOrder || steps[next]?.id === id ? steps[next++].top : [] }));
  }
  const generated: Generated[] = [];
  let rest = text;
  for (const step of steps) {
    const choices = choicesAt(step, tokenizer);
    const spelling = (id: number): string => {
      const own = tokenizer.decode([id]);
      // Many servers drop the space that an answer starts with.
      return generated.length === 0 && !rest.startsWith(own) ? own.trimStart() : own;
    };
    const isUnspelled = (id: number): boolean => tokenizer.specialIds.has(id) || (hasReasoning && choices.length === 1);
    const id = choices.find((one) => rest.startsWith(spelling(one))) ?? choices.find(isUnspelled);
    if (id === undefined) break;
    if (rest.startsWith(spelling(id))) rest = rest.slice(spelling(id).length);
    generated.push({ id, top: step.top });
  }
  return generated;
}

/** The token that the step names. Where it names none: those that greedy decoding could have taken. */
function choicesAt({ id, text, top }: AnswerStep, tokenizer: Tokenizer): number[] {
  if (id !== undefined) return [id];
  if (text !== undefined) return [idOfText(tokenizer, text) ?? []].flat();
  const best = Math.max(...top.map(({ logprob }) => logprob));
  return top.flatMap((one) => (one.logprob === best ? (one.id ?? []) : [])).sort((a, b) => a - b);
}
