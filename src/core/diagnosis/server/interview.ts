// Puts one question at a time to a server, in the form that it takes, and turns its answer into a passage.
import { sameItems } from '../../compute/arrays.ts';
import { encodePrompt, type Prompt } from '../../model/tokenizer/prompt.ts';
import { advance } from '../../task.ts';
import { Storyteller } from '../tokens/storyteller.ts';
import type { Meter } from './meter.ts';
import { toPassage, type CheckId, type Passage } from './passage.ts';
import { bestReading, otherReadings, SHOWN_BY_ANSWER, type Reading } from './readings.ts';
import { CHECK_LABELS } from './report/labels.ts';
import { budgetFor, type Answer, type Input, type Question, type Server } from './server.ts';
import { emptyTestimony, type Testimony, type Tokenized } from './testimony.ts';
import { isRefusal } from './wire/transport.ts';

/** A story of an exact length is found by drawing again. */
const MOST_DRAWS = 40;
/** A count that is off in the others says only that the server cut the prompt or split our text anew. */
const ABOUT_TOKENS: CheckId[] = ['tokens', 'short', 'own', 'chat'];

export class Interview {
  readonly server: Server;
  readonly teller: Storyteller;
  readonly testimony: Testimony = emptyTestimony();
  /** How many tokens a prompt and its answer may have together. */
  readonly room: number;
  /** Read and written by the server so far. */
  tokensSpent = 0;
  readonly #meter: Meter;
  #tokensAllowed: number;
  /** The last one that an answer has shown. */
  #reading: Reading | null = null;

  constructor(server: Server, meter: Meter, request: { seed?: number; promptTokens?: number }) {
    this.#tokensAllowed = budgetFor(request).tokens;
    [this.server, this.#meter] = [server, meter];
    this.teller = new Storyteller(meter.vocabulary.tokenizer, request.seed ?? 0);
    this.room = Math.min(meter.model.maxPositions, server.facts.contextLength ?? Infinity) - 4;
  }

  /** `content` as a prompt: a user's message where asked for, or where the server takes nothing else. */
  promptOf(content: string, isChat = !this.server.takes.text): Prompt {
    if (!isChat) return { text: content };
    const { system } = this.server.facts;
    const messages = [...(system ? [{ role: 'system', content: system }] : []), { role: 'user', content }];
    return { text: this.#meter.vocabulary.tokenizer.renderChat(messages), messages };
  }

  story(tokens: number, isExact = false): Prompt {
    const overhead = this.server.takes.text ? 0 : this.idsOf(this.promptOf('')).length;
    for (let draw = 1; ; draw++) {
      const prompt = this.promptOf(this.teller.story(isExact ? tokens - overhead : tokens));
      if (!isExact || draw === MOST_DRAWS || this.idsOf(prompt).length === tokens) return prompt;
    }
  }

  /** The IDs that the server is expected to run. */
  idsOf(prompt: Prompt): number[] {
    const ids = encodePrompt(this.#meter.vocabulary.tokenizer, prompt);
    return this.#reading && !prompt.messages ? this.#reading(ids) : ids;
  }

  /** Text that the server should turn into these IDs. Null where there is none. */
  spell(ids: number[]): Prompt | null {
    const { tokenizer } = this.#meter.vocabulary;
    const texts = [ids.slice(1), ids].map((some) => tokenizer.decode(some)).flatMap((text) => [text.trimStart(), text]);
    const text = this.server.takes.text ? texts.find((one) => sameItems(this.idsOf({ text: one }), ids)) : undefined;
    return text === undefined ? null : { text };
  }

  /** Null where the answer cannot be used; the testimony then says why. Only a refusal of the first question is an error. */
  async ask(check: CheckId, asked: Prompt | number[], options: Omit<Question, 'input'>): Promise<Passage | null> {
    const takesIds = this.server.takes.tokens && check !== 'tokens';
    const prompt = Array.isArray(asked) ? (takesIds ? null : this.spell(asked)) : asked;
    if (!prompt && !takesIds) return this.skip(check, 'its tokens cannot be sent as text');
    const ids = prompt ? this.idsOf(prompt) : (asked as number[]);
    const maxTokens = Math.min(options.maxTokens, this.room - ids.length);
    if (maxTokens < 1) return this.skip(check, `its ${ids.length} tokens do not fit the context`);
    if (check === 'own') this.#tokensAllowed += ids.length;
    if (this.tokensSpent + ids.length + maxTokens > this.#tokensAllowed) {
      return this.skip(check, 'the budget was spent');
    }

    // A chat goes by its own route, where nothing else would show how the server renders it.
    const isByIds = takesIds && (!prompt?.messages || this.testimony.tokenized.some((one) => one.check === 'template'));
    const input: Input =
      !prompt || isByIds ? { tokens: ids } : prompt.messages ? { messages: prompt.messages } : prompt;
    advance(this.#meter.task, { label: `Asking the server: ${CHECK_LABELS[check].toLowerCase()}` });
    this.tokensSpent += ids.length + maxTokens;
    let answer: Answer;
    try {
      const isAboutChoices = check === 'stop' || check === 'defaults';
      answer = await this.server.ask({ ...options, maxTokens, input, isAboutChoices });
    } catch (error) {
      if (!isRefusal(error) || (check === 'short' && this.testimony.passages.length === 0)) throw error;
      this.testimony.warnings.push(error.message);
      return this.skip(check, 'the server refused the request');
    }
    const ran = !prompt || isByIds ? ids : await this.#promptIds(check, prompt, answer);
    if (!ran || (answer.promptCount ?? ran.length) !== ran.length) {
      return this.skip(check, `the server counted ${answer.promptCount} tokens in a prompt of ${ids.length}`);
    }
    if (ran.some((id) => id >= this.#meter.vocabulary.size)) {
      return this.skip(check, 'the reference lacks a token of it');
    }
    return toPassage(check, ran, answer, this.#meter.vocabulary);
  }

  skip(check: CheckId, reason: string): null {
    this.testimony.skipped.set(check, reason);
    return null;
  }

  /** The IDs that the server made of a text or a chat, which are also noted as evidence of its tokenizer. */
  async #promptIds(check: CheckId, asked: Prompt, answer: Answer): Promise<number[] | null> {
    const { tokenizer } = this.#meter.vocabulary;
    const text = asked.messages && (await this.server.render?.(asked.messages))?.text;
    const prompt = text === undefined ? asked : { ...asked, text };
    const plain = tokenizer.encode(prompt.text, { addSpecialTokens: !prompt.messages });
    const count = answer.promptIds?.length ?? answer.promptCount;
    const { ids, source } = answer.promptIds
      ? { ids: answer.promptIds, source: 'given' as const }
      : await this.#read(plain, count ?? plain.length, answer);
    if (count !== undefined && ABOUT_TOKENS.includes(check)) {
      const isRendered = text !== undefined && ids !== null;
      const about = prompt.messages ? 'template' : 'tokens';
      this.testimony.tokenized.push({ check: about, prompt, count, ids, source: isRendered ? 'shown' : source });
    }
    return ids;
  }

  async #read(plain: number[], count: number, answer: Answer): Promise<Pick<Tokenized, 'ids' | 'source'>> {
    if (this.#reading?.(plain).length === count) return { ids: this.#reading(plain), source: 'shown' };
    if (plain.length === count) return { ids: plain, source: 'counted' };
    const { vocabulary } = this.#meter;
    const readings = otherReadings(vocabulary.tokenizer).filter((reading) => reading(plain).length === count);
    const passageOf = (ids: number[]): Passage => toPassage('tokens', ids, answer, vocabulary);
    const others = readings.map((reading) => passageOf(reading(plain)));
    const best = others[0]?.rows.length > 1 ? await bestReading(this.#meter, passageOf(plain), others) : null;
    if (!best || best.left > 1) return { ids: null, source: 'counted' };
    const isShown = best.left < SHOWN_BY_ANSWER;
    if (isShown && !answer.isChat) this.#reading = readings[best.index];
    return { ids: readings[best.index](plain), source: isShown ? 'shown' : 'counted' };
  }
}
