// What can be asked of a server, and what comes back, whatever its routes.
import type { ChatMessage } from '../../model/model.ts';
import { count } from '../../wording.ts';

export type ServerKind = 'llama-server' | 'ollama' | 'vllm' | 'sglang' | 'mlx-lm' | 'lm-studio' | 'openai' | 'demo';

export interface ServerTraits {
  label: string;
  /** `checkpoint`: it computes in the type that the checkpoint is stored in. */
  arithmetic: 'ggml' | 'checkpoint' | 'f32';
  /** Whether its log-probabilities are taken before any penalty or temperature. */
  hasRawLogprobs: boolean;
  /** Whether the token that ends an answer is among the answer's tokens. */
  listsStopToken: boolean;
  /** The repetition penalty that its documentation gives as the default. */
  documentedPenalty?: number;
}

export const SERVER_TRAITS: Record<ServerKind, ServerTraits> = {
  'llama-server': { label: 'llama-server', arithmetic: 'ggml', hasRawLogprobs: true, listsStopToken: true },
  ollama: { label: 'Ollama', arithmetic: 'ggml', hasRawLogprobs: true, listsStopToken: false, documentedPenalty: 1.1 },
  vllm: { label: 'vLLM', arithmetic: 'checkpoint', hasRawLogprobs: true, listsStopToken: true },
  sglang: { label: 'SGLang', arithmetic: 'checkpoint', hasRawLogprobs: false, listsStopToken: true },
  'mlx-lm': { label: 'mlx-lm', arithmetic: 'checkpoint', hasRawLogprobs: false, listsStopToken: true },
  'lm-studio': {
    label: 'LM Studio',
    arithmetic: 'ggml',
    hasRawLogprobs: false,
    listsStopToken: false,
    documentedPenalty: 1.1,
  },
  openai: { label: 'OpenAI-compatible', arithmetic: 'ggml', hasRawLogprobs: false, listsStopToken: false },
  demo: { label: 'the demo server', arithmetic: 'f32', hasRawLogprobs: true, listsStopToken: true },
};

/** What a server says of itself. */
export interface ServerFacts {
  kind: ServerKind;
  /** Its name for the model. */
  model?: string;
  /** The file that it runs as it is stored, on its own machine. */
  path?: string;
  /** The type of its weights: Q4_K_M. */
  weights?: string;
  /** The size of its tensors, and how many values they hold. */
  size?: { bytes: number; values: number };
  contextLength?: number;
  /** A system message that it puts before a chat that has none. */
  system?: string;
}

export type Input = { text: string } | { messages: ChatMessage[] } | { tokens: number[] };

/** Greedy, unless its answer says that it was sampled. */
export interface Question {
  input: Input;
  maxTokens: number;
  /** Whether it may reuse the keys and values of the question before. Few servers can be told not to. */
  usesCache?: boolean;
  /** Leaves the penalties at the server's defaults, where other questions turn them off. */
  keepsDefaults?: boolean;
  /** Whether the tokens that it chooses are the evidence, so that they must be chosen greedily. */
  isAboutChoices?: boolean;
  /** Asks for log-probabilities at the prompt's tokens too, where the server gives those. */
  scoresPrompt?: boolean;
}

export interface ListedToken {
  id?: number;
  text?: string;
  /** NaN where the server's is not a number. */
  logprob: number;
}

/** One generated token, with the likeliest ones at its place. */
export interface AnswerStep {
  id?: number;
  text?: string;
  top: ListedToken[];
}

export interface Answer {
  text: string;
  /** Whether a reasoning part was cut out of `text`, which then does not spell the tokens. */
  hasReasoning: boolean;
  isChat: boolean;
  /** Whether it was made by the server's own sampler, under penalties that the log-probabilities may hold. */
  isSampled?: boolean;
  /** Some servers leave out a token that ends inside a character. */
  steps: AnswerStep[];
  /** Every generated token, where the server gives that. */
  tokenIds?: number[];
  promptIds?: number[];
  promptCount?: number;
  /** By prompt token: the likeliest tokens at its place. */
  promptTops?: ListedToken[][];
  /** Absent where it ended at a stop string, or does not say. */
  stop?: 'eos' | 'length';
}

export interface Server {
  facts: ServerFacts;
  /** The forms of input that it takes. */
  takes: { text: boolean; tokens: boolean };
  ask(question: Question): Promise<Answer>;
  /** The IDs that it would give this prompt. Null where it has no route for that. */
  tokenize?(text: string): Promise<number[] | null>;
  /** A chat as it would render it. Null where it has no route for that. */
  render?(messages: ChatMessage[]): Promise<{ text?: string; ids?: number[] } | null>;
}

/** The most that one examination sends, besides a prompt of the user's own. Tokens are those read and written. */
export const SERVER_BUDGET = { requests: 48, tokens: 8000 };
/** A long prompt of a chosen length is sent once, and may be followed by two fresh ones as long. */
const LONG_PROMPTS = 3;

export function budgetFor({ promptTokens = 0 }: { promptTokens?: number }): typeof SERVER_BUDGET {
  return { ...SERVER_BUDGET, tokens: SERVER_BUDGET.tokens + LONG_PROMPTS * promptTokens };
}

export function budgetInWords(request: { promptTokens?: number }): string {
  const { requests, tokens } = budgetFor(request);
  return `at most ${count(requests, 'request')} and ${count(tokens, 'token')}`;
}
