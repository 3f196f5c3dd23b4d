// Ollama has no route to its tokenizer, and names tokens only by their text. Its log-probabilities come before the sampler.
import type { Server } from '../server.ts';
import { answerIn, optional, TOP_COUNT, type Transport } from './transport.ts';
import { textAt } from './values.ts';

const NO_PENALTIES = { repeat_penalty: 1, presence_penalty: 0, frequency_penalty: 0 };

export async function ollama(send: Transport, model: string | undefined): Promise<Server> {
  const shown = await optional(send, '/api/show', { model });
  const modelfile = textAt(shown, 'modelfile') ?? '';
  const system = textAt(shown, 'system');
  return {
    facts: {
      kind: 'ollama',
      model,
      path: /^ADAPTER /m.test(modelfile) ? undefined : /^FROM (.+)$/m.exec(modelfile)?.[1],
      weights: textAt(shown, 'details.quantization_level'),
      system,
    },
    takes: { text: true, tokens: false },
    async ask({ input, maxTokens, keepsDefaults }) {
      const options = { temperature: 0, num_predict: maxTokens, ...(!keepsDefaults && NO_PENALTIES) };
      const common = { model, stream: false, logprobs: true, top_logprobs: TOP_COUNT, options };
      if ('text' in input) {
        return answerIn(await send('/api/generate', { ...common, prompt: input.text, raw: true }), '/api/generate');
      }
      return answerIn(await send('/api/chat', { ...common, ...input }), '/api/chat');
    },
    async render(messages) {
      // A release without this switch would answer the chat, so the answer is kept to one token.
      const body = { model, messages, stream: false, _debug_render_only: true, options: { num_predict: 1 } };
      const text = textAt(await optional(send, '/api/chat', body), '_debug_info.rendered_template');
      return text === undefined ? null : { text };
    },
  };
}
