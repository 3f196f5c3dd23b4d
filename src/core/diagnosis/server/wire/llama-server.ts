// llama.cpp's server. Its log-probabilities come before the sampler, unless post_sampling_probs is set.
import type { Question, Server } from '../server.ts';
import { answerIn, optional, TOP_COUNT, type Transport } from './transport.ts';
import { countAt, idsAt, textAt } from './values.ts';

const NO_PENALTIES = { repeat_penalty: 1, presence_penalty: 0, frequency_penalty: 0, dry_multiplier: 0 };

/** `listed` is the model's entry in /v1/models. */
export async function llamaServer(send: Transport, model: string | undefined, listed: unknown): Promise<Server> {
  // In router mode, each route needs the model's name.
  const props = await optional(send, model ? `/props?model=${encodeURIComponent(model)}` : '/props');
  const [bytes, values] = [countAt(listed, 'meta.size'), countAt(listed, 'meta.n_params')];

  async function tokenize(content: string): Promise<number[] | null> {
    return idsAt(await optional(send, '/tokenize', { model, content, add_special: true }), 'tokens') ?? null;
  }

  async function ask({ input, maxTokens, usesCache = false, keepsDefaults }: Question): ReturnType<Server['ask']> {
    const common = {
      model,
      temperature: 0,
      cache_prompt: usesCache,
      stream: false,
      ...(!keepsDefaults && NO_PENALTIES),
    };
    if ('messages' in input) {
      const chat = { ...common, ...input, max_tokens: maxTokens, logprobs: true, top_logprobs: TOP_COUNT };
      return answerIn(await send('/v1/chat/completions', chat), '/v1/chat/completions');
    }
    const prompt = 'text' in input ? input.text : input.tokens;
    const body = { ...common, prompt, n_predict: maxTokens, n_probs: TOP_COUNT, return_tokens: true };
    return answerIn(await send('/completion', body), '/completion');
  }

  return {
    facts: {
      kind: 'llama-server',
      model,
      path: textAt(props, 'model_path'),
      size: bytes && values ? { bytes, values } : undefined,
      contextLength: countAt(props, 'default_generation_settings.n_ctx') || undefined,
    },
    takes: { text: true, tokens: true },
    ask,
    tokenize,
    async render(messages) {
      const text = textAt(await optional(send, '/apply-template', { model, messages }), 'prompt');
      return text === undefined ? null : { text, ids: (await tokenize(text)) ?? undefined };
    },
  };
}
