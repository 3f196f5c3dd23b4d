// A model on our own engine, answering as a server does. The demo's has a fault patched in.
import type { Model } from '../../model/model.ts';
import { createCpuEngine } from '../../reference/cpu-engine.ts';
import { likeliest } from './meter.ts';
import { logSumOf } from './misfit.ts';
import type { Answer, AnswerStep, Input, Server } from './server.ts';
import { TOP_COUNT } from './wire/transport.ts';

export async function modelAsServer(model: Model): Promise<Server> {
  const tokenizer = await model.tokenizer();

  function idsOf(input: Input): number[] {
    if ('tokens' in input) return input.tokens;
    if ('text' in input) return tokenizer.encode(input.text);
    return tokenizer.encode(tokenizer.renderChat(input.messages), { addSpecialTokens: false });
  }

  async function answer(promptIds: number[], maxTokens: number): Promise<Pick<Answer, 'steps' | 'stop'>> {
    const engine = createCpuEngine(model);
    const steps: AnswerStep[] = [];
    let logits = await engine.forward(promptIds, 'prefill');
    for (;;) {
      const logSum = logSumOf(logits);
      const top = likeliest(logits, TOP_COUNT).map((id) => ({ id, logprob: logits[id] - logSum }));
      const { id } = top[0] ?? { id: 0 };
      steps.push({ id, top: top.length > 0 ? top : [{ id, logprob: NaN }] });
      if (model.spec.eosTokenIds.includes(id)) return { steps, stop: 'eos' };
      if (steps.length === maxTokens) return { steps, stop: 'length' };
      logits = await engine.forward([id], 'decode');
    }
  }

  return {
    facts: { kind: 'demo', model: model.name, weights: 'F32', contextLength: model.spec.maxPositions },
    takes: { text: true, tokens: true },
    async ask({ input, maxTokens }) {
      const promptIds = idsOf(input);
      const { steps, stop } = await answer(promptIds, maxTokens);
      const tokenIds = steps.map(({ id }) => id as number);
      const text = tokenizer.decode(tokenIds.filter((id) => !tokenizer.specialIds.has(id)));
      const promptCount = promptIds.length;
      return { text, hasReasoning: false, isChat: 'messages' in input, steps, stop, tokenIds, promptIds, promptCount };
    },
    tokenize: async (text) => idsOf({ text }),
    render: async (messages) => ({ text: tokenizer.renderChat(messages), ids: idsOf({ messages }) }),
  };
}
