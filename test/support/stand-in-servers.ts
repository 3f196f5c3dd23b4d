// Servers that cannot run here, as their routes and fields are in their source and docs. Any `Server` gives the numbers.
import type { IncomingMessage, RequestListener } from 'node:http';
import { text as readBody } from 'node:stream/consumers';
import { readAddress } from '../../src/core/diagnosis/server/address.ts';
import type { Answer, Input, Server } from '../../src/core/diagnosis/server/server.ts';
import { connect } from '../../src/core/diagnosis/server/wire/connect.ts';
import type { ChatMessage, Tokenizer } from '../../src/core/model/model.ts';
import { openConnection } from '../../src/main/server/http.ts';

export type StandIn = 'vllm' | 'sglang' | 'lm-studio' | 'text-only' | 'chat-only' | 'ollama';

/** The fields of every route's request. Each route reads its own. */
interface Body {
  prompt: string | number[];
  messages?: ChatMessage[];
  text: string;
  input_ids?: number[];
  input: ChatMessage[];
  max_tokens: number;
  max_output_tokens: number;
  options: { num_predict: number };
  sampling_params: { max_new_tokens: number };
  logprobs: number;
  top_logprobs: number;
  prompt_logprobs?: number;
  logprob_start_len: number;
  repeat_penalty?: number;
  return_token_ids?: boolean;
  return_tokens_as_token_ids?: boolean;
  _debug_render_only?: boolean;
}

type Route = (body: Body) => unknown;

/** Thrown by a route, to be sent as status 400. */
class Refusal extends Error {}

export function standIn(kind: StandIn, backend: Server, tokenizer: Tokenizer): RequestListener {
  const routes = ROUTES[kind](backend, tokenizer);
  async function reply(request: IncomingMessage): Promise<[number, unknown]> {
    const route = routes[request.url ?? ''];
    if (!route) return [404, { error: 'Not found' }];
    try {
      return [200, await route(JSON.parse((await readBody(request)) || '{}'))];
    } catch (error) {
      return [error instanceof Refusal ? 400 : 500, { error: { message: String(error) } }];
    }
  }
  return async (request, response) => {
    const [status, body] = await reply(request);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  };
}

/** A real server, behind routes that give only text. */
export async function textAloneOf(url: string, tokenizer: Tokenizer) {
  const backend = await connect(openConnection(readAddress(url), 600, {}).send);
  const ask: Server['ask'] = async (question) => ({
    ...(await backend.ask(question)),
    isChat: 'messages' in question.input,
  });
  return standIn('text-only', { ...backend, ask }, tokenizer);
}

const models = (owner: string, more = {}) => ({ object: 'list', data: [{ id: 'tiny', owned_by: owner, ...more }] });
const inputOf = ({ prompt, messages }: Body): Input =>
  messages ? { messages } : typeof prompt === 'string' ? { text: prompt } : { tokens: prompt };
const reasonOf = ({ stop }: Answer) => (stop === 'eos' ? 'stop' : 'length');

function completion(answer: Answer, choice = {}) {
  const text = answer.isChat ? { message: { role: 'assistant', content: answer.text } } : { text: answer.text };
  const usage = { prompt_tokens: answer.promptCount, completion_tokens: answer.steps.length };
  return { model: 'tiny', choices: [{ index: 0, ...text, finish_reason: reasonOf(answer), ...choice }], usage };
}

/** As OpenAI's chat route and Ollama list them: by text, and without the token that ended the answer. */
function byText({ steps, stop }: Answer, tokenizer: Tokenizer, count: number) {
  const entry = (id: number, logprob: number) => {
    const token = tokenizer.decode([id]);
    return { token, logprob, bytes: [...Buffer.from(token)] };
  };
  return steps.slice(0, stop === 'eos' ? -1 : undefined).map(({ id, top }) => ({
    ...entry(id!, top[0].logprob),
    top_logprobs: top.slice(0, count).map((one) => entry(one.id!, one.logprob)),
  }));
}

/** The likeliest tokens at each of the prompt's, of which the first has none. */
async function promptTops(backend: Server, ids: number[]) {
  const tops = [];
  for (let end = 1; end < ids.length; end++) {
    tops.push((await backend.ask({ input: { tokens: ids.slice(0, end) }, maxTokens: 1 })).steps[0].top);
  }
  return [null, ...tops];
}

const tokenizing =
  (backend: Server): Route =>
  async ({ prompt, messages }) => ({
    tokens: messages ? (await backend.render!(messages))!.ids : await backend.tokenize!(prompt as string),
  });

/** The worst that LM Studio's docs allow: its default penalty, about a nat, is in the log-probabilities. */
function withPenalty(answer: Answer): Answer {
  const steps = answer.steps.map((step, index) => {
    const before = [...answer.promptIds!, ...answer.tokenIds!.slice(0, index)];
    const top = step.top.map(({ id, logprob }) => ({ id, logprob: before.includes(id!) ? logprob - 1 : logprob }));
    return { ...step, top: top.sort((a, b) => b.logprob - a.logprob) };
  });
  return { ...answer, steps };
}

const ROUTES: Record<StandIn, (backend: Server, tokenizer: Tokenizer) => Record<string, Route>> = {
  vllm: (backend, tokenizer) => ({
    '/v1/models': () => models('vllm', { root: 'owner/tiny', max_model_len: 128 }),
    '/tokenize': tokenizing(backend),
    '/v1/completions': async (body) => {
      if (Math.max(body.logprobs, body.prompt_logprobs ?? 0) > 20) throw new Refusal('greater than max allowed: 20');
      const answer = await backend.ask({ input: inputOf(body), maxTokens: body.max_tokens });
      const name = (id: number) => (body.return_tokens_as_token_ids ? `token_id:${id}` : tokenizer.decode([id]));
      const logprobs = {
        tokens: answer.steps.map(({ id }) => name(id!)),
        token_logprobs: answer.steps.map(({ top }) => top[0].logprob),
        top_logprobs: answer.steps.map(({ top }) =>
          Object.fromEntries(top.slice(0, body.logprobs).map(({ id, logprob }) => [name(id!), logprob])),
        ),
      };
      const ofPrompt = body.prompt_logprobs ? await promptTops(backend, answer.promptIds!) : null;
      return completion(answer, {
        logprobs,
        stop_reason: null,
        prompt_logprobs:
          ofPrompt?.map(
            (top: Answer['steps'][0]['top'] | null) =>
              top &&
              Object.fromEntries(
                top.slice(0, body.prompt_logprobs).map(({ id, logprob }, rank) => [id, { logprob, rank: rank + 1 }]),
              ),
          ) ?? null,
        token_ids: body.return_token_ids ? answer.tokenIds : null,
        prompt_token_ids: body.return_token_ids ? answer.promptIds : null,
      });
    },
  }),

  sglang: (backend, tokenizer) => ({
    '/v1/models': () => models('sglang', { max_model_len: 128 }),
    '/tokenize': tokenizing(backend),
    '/generate': async ({ text, input_ids, sampling_params, logprob_start_len }) => {
      const input = input_ids ? { tokens: input_ids } : { text };
      const answer = await backend.ask({ input, maxTokens: sampling_params.max_new_tokens });
      const triples = (top: Answer['steps'][0]['top'] | null) =>
        top?.map(({ id, logprob }) => [logprob, id, null]) ?? null;
      const scored = logprob_start_len === 0 ? answer.promptIds! : answer.promptIds!.slice(-1);
      const meta_info = {
        prompt_tokens: answer.promptCount,
        finish_reason: answer.stop === 'eos' ? { type: 'stop', matched: answer.tokenIds!.at(-1) } : { type: 'length' },
        input_token_logprobs: scored.map((id) => [null, id, null]),
        input_top_logprobs: input_ids ? (await promptTops(backend, scored)).map(triples) : [],
        output_token_logprobs: answer.steps.map(({ id, top }) => [top[0].logprob, id, null]),
        output_top_logprobs: answer.steps.map(({ top }) => triples(top)),
      };
      return { text: answer.text, meta_info };
    },
    '/v1/chat/completions': async (body) => {
      const answer = await backend.ask({ input: inputOf(body), maxTokens: body.max_tokens });
      return completion(answer, {
        logprobs: { content: byText(answer, tokenizer, body.top_logprobs) },
        matched_stop: null,
      });
    },
  }),

  'lm-studio': (backend, tokenizer) => ({
    ...ROUTES['text-only'](backend, tokenizer),
    '/v1/responses': async ({ input, max_output_tokens, top_logprobs }) => {
      const answer = await backend.ask({ input: { messages: input }, maxTokens: max_output_tokens });
      const logprobs = byText(withPenalty(answer), tokenizer, top_logprobs);
      const output = [{ type: 'message', content: [{ type: 'output_text', text: answer.text, logprobs }] }];
      return { object: 'response', output, usage: { input_tokens: answer.promptCount } };
    },
  }),

  // LM Studio before 0.3.39, which takes a request for log-probabilities on these routes, and gives none.
  'text-only': (backend) => {
    const answerTo: Route = async (body) => ({
      ...completion(
        await backend.ask({ input: inputOf(body), maxTokens: body.max_tokens, keepsDefaults: !body.repeat_penalty }),
        { logprobs: null },
      ),
      stats: {},
    });
    return {
      '/v1/models': () => models('organization_owner'),
      '/v1/completions': answerTo,
      '/v1/chat/completions': answerTo,
    };
  },

  'chat-only': (backend, tokenizer) => ({
    '/v1/models': () => models('someone'),
    '/v1/chat/completions': async (body) => {
      if (body.top_logprobs > 5) throw new Refusal('top_logprobs must be at most 5');
      const answer = await backend.ask({ input: inputOf(body), maxTokens: body.max_tokens });
      return completion(answer, { logprobs: { content: byText(answer, tokenizer, body.top_logprobs) } });
    },
  }),

  ollama: (backend, tokenizer) => {
    async function answerTo(body: Body) {
      const answer = await backend.ask({ input: inputOf(body), maxTokens: body.options.num_predict });
      const text = body.messages ? { message: { role: 'assistant', content: answer.text } } : { response: answer.text };
      const logprobs = byText(answer, tokenizer, body.top_logprobs);
      return { ...text, done: true, done_reason: reasonOf(answer), prompt_eval_count: answer.promptCount, logprobs };
    }
    return {
      '/v1/models': () => models('library'),
      '/api/version': () => ({ version: '0.24.0' }),
      '/api/show': () => ({ details: { quantization_level: 'F16' } }),
      '/api/generate': answerTo,
      '/api/chat': async (body) =>
        body._debug_render_only
          ? { done: false, _debug_info: { rendered_template: (await backend.render!(body.messages!))!.text } }
          : answerTo(body),
    };
  },
};
