// LM Studio gives log-probabilities only on its Responses route, which takes only chats.
import type { Answer, Question, Server } from '../server.ts';
import { openAiServer } from './openai.ts';
import { readAnswer } from './read-answer.ts';
import { answerIn, type Reply, type Transport } from './transport.ts';

const RESPONSES = '/v1/responses';
/** Its docs name no limit, so a count that is refused is followed by the next. */
const TOP_COUNTS = [10, 5];

export async function lmStudio(send: Transport, model: string): Promise<Server> {
  const textAlone = await openAiServer(send, { kind: 'lm-studio', model }, { repeat_penalty: 1 });

  /** At temperature 1 it does not matter whether the log-probabilities are taken before the temperature or after. */
  function respond({ input, maxTokens }: Question, topCount: number): Promise<Reply> {
    return send(RESPONSES, {
      model,
      input: 'messages' in input ? input.messages : [],
      max_output_tokens: maxTokens,
      temperature: 1,
      include: ['message.output_text.logprobs'],
      top_logprobs: topCount,
      store: false,
    });
  }

  async function ask(question: Question, topCount: number): Promise<Answer> {
    if (question.isAboutChoices) return textAlone.ask(question);
    const answer = answerIn(await respond(question, topCount), RESPONSES);
    // Sampled text says nothing without its log-probabilities.
    return answer.steps.length > 0 ? answer : { ...answer, text: '' };
  }

  const greeting: Question = { input: { messages: [{ role: 'user', content: 'Tell me a story.' }] }, maxTokens: 4 };
  for (const topCount of TOP_COUNTS) {
    const steps = readAnswer((await respond(greeting, topCount)).body)?.steps ?? [];
    if (!steps.some(({ top }) => top.length > 1)) continue;
    return { facts: textAlone.facts, takes: { text: false, tokens: false }, ask: (one) => ask(one, topCount) };
  }
  return textAlone;
}
