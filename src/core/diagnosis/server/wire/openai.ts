// OpenAI's completions and chat routes, with what each server adds to them.
import type { Answer, Question, Server, ServerFacts } from '../server.ts';
import { answerIn, optional, TOP_COUNT, type Reply, type Transport } from './transport.ts';
import { countAt, idsAt } from './values.ts';

interface Dialect {
  /** Fields beside OpenAI's own. */
  extras?(question: Question): object;
  /** Fields that turn off the penalties that OpenAI's routes lack. */
  noPenalties?: object;
  /** The ways to ask the completions route for log-probabilities, best first. */
  completionLogprobs?: object[];
  chatLogprobs?: object[];
}

const COMPLETIONS = '/v1/completions';
const CHAT = '/v1/chat/completions';
/** A server that refuses one of these is asked in the next way. */
const COMPLETION_LOGPROBS = [{ logprobs: TOP_COUNT }, { logprobs: 5 }, {}];
const CHAT_LOGPROBS = [{ logprobs: true, top_logprobs: TOP_COUNT }, { logprobs: true, top_logprobs: 5 }, {}];

function asker(send: Transport, model: string | undefined, dialect: Dialect): Server['ask'] {
  const ways = new Map([
    [COMPLETIONS, dialect.completionLogprobs ?? COMPLETION_LOGPROBS],
    [CHAT, dialect.chatLogprobs ?? CHAT_LOGPROBS],
  ]);
  return async (question): Promise<Answer> => {
    const { input, maxTokens, keepsDefaults } = question;
    const route = 'messages' in input ? CHAT : COMPLETIONS;
    const body = {
      model,
      ...('messages' in input ? input : { prompt: 'text' in input ? input.text : input.tokens }),
      max_tokens: maxTokens,
      temperature: 0,
      stream: false,
      ...(!keepsDefaults && { presence_penalty: 0, frequency_penalty: 0, ...dialect.noPenalties }),
      ...dialect.extras?.(question),
    };
    let reply: Reply | undefined;
    for (const way of ways.get(route) ?? []) {
      reply = await send(route, { ...body, ...way });
      if (reply.status === 200) ways.set(route, [way]);
      if (reply.status !== 400 && reply.status !== 422) break;
    }
    return answerIn(reply as Reply, route);
  };
}

/** Any server with these routes. One that has only the chat route is asked through that. */
export async function openAiServer(send: Transport, facts: ServerFacts, noPenalties: object = {}): Promise<Server> {
  const tried = await send(COMPLETIONS, { model: facts.model, prompt: 'Hello', max_tokens: 1, temperature: 0 });
  const takes = { text: tried.status === 200, tokens: false };
  return { facts, takes, ask: asker(send, facts.model, { noPenalties }) };
}

/** It lists every model in Hugging Face's cache and loads any that is named, so none is, unless the user names one. */
export function mlxServer(send: Transport, model: string | undefined): Server {
  // It refuses more than 11, by closing the connection.
  const logprobs = [{ logprobs: true, top_logprobs: 10 }];
  return {
    facts: { kind: 'mlx-lm', model },
    takes: { text: true, tokens: false },
    ask: asker(send, model, { completionLogprobs: logprobs, chatLogprobs: logprobs }),
  };
}

/** In vLLM and SGLang, only requests with the same salt share the prefix cache. */
function cacheSalter(): (question: Question) => { cache_salt: string } {
  let salt = '';
  return ({ usesCache }) => {
    if (!usesCache || !salt) salt = crypto.randomUUID();
    return { cache_salt: salt };
  };
}

/** Both have this route, which by default renders a chat as their chat route does. */
function tokenizerRoute(send: Transport, model: string | undefined): Pick<Server, 'tokenize' | 'render'> {
  const idsOf = async (input: object): Promise<number[] | undefined> =>
    idsAt(await optional(send, '/tokenize', { model, ...input }), 'tokens');
  return {
    tokenize: async (prompt) => (await idsOf({ prompt })) ?? null,
    async render(messages) {
      const ids = await idsOf({ messages });
      return ids ? { ids } : null;
    },
  };
}

/** Its log-probabilities come before the sampler, unless it was started with another --logprobs-mode. */
export function vllmServer(send: Transport, model: string | undefined, listed: unknown): Server {
  const saltFor = cacheSalter();
  function extras(question: Question): object {
    const ofPrompt = question.scoresPrompt && { prompt_logprobs: 5 };
    return { return_tokens_as_token_ids: true, return_token_ids: true, ...saltFor(question), ...ofPrompt };
  }
  return {
    facts: { kind: 'vllm', model, contextLength: countAt(listed, 'max_model_len') },
    takes: { text: true, tokens: true },
    ask: asker(send, model, { extras, noPenalties: { repetition_penalty: 1 } }),
    ...tokenizerRoute(send, model),
  };
}

/** Its own route takes and gives IDs. Its log-probabilities come after the penalties and the temperature. */
export function sglangServer(send: Transport, model: string | undefined, listed: unknown): Server {
  const askChat = asker(send, model, { noPenalties: { repetition_penalty: 1 } });
  const saltFor = cacheSalter();
  let canScorePrompt = true;
  async function ask(question: Question): Promise<Answer> {
    const { input, maxTokens, keepsDefaults } = question;
    if ('messages' in input) return askChat(question);
    const scoresPrompt = question.scoresPrompt && canScorePrompt;
    const noPenalties = { repetition_penalty: 1, presence_penalty: 0, frequency_penalty: 0 };
    const reply = await send('/generate', {
      ...('text' in input ? input : { input_ids: input.tokens }),
      sampling_params: { temperature: 0, max_new_tokens: maxTokens, ...(!keepsDefaults && noPenalties) },
      return_logprob: true,
      top_logprobs_num: TOP_COUNT,
      logprob_start_len: scoresPrompt ? 0 : -1,
      ...saltFor(question),
    });
    if (reply.status !== 400 || !scoresPrompt) return answerIn(reply, '/generate');
    // On MLX it refuses to score a prompt.
    canScorePrompt = false;
    return ask(question);
  }
  return {
    facts: { kind: 'sglang', model, contextLength: countAt(listed, 'max_model_len') },
    takes: { text: true, tokens: true },
    ask,
    ...tokenizerRoute(send, model),
  };
}
