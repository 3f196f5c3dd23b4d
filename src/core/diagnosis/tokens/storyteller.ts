// Text for prompts. Each piece is new, so that no cache and no fit has met it, and no model can merely copy it.
import { seededRandom } from '../../compute/random.ts';
import type { Tokenizer } from '../../model/model.ts';

const NAMES = ['Ada', 'Kai', 'Juno', 'Finn', 'Mira', 'Omar', 'Lena', 'Theo', 'Nia', 'Ravi', 'Sofia', 'Hugo'];
const COLOURS = ['green', 'grey', 'red', 'black', 'white', 'blue', 'brown', 'yellow'];
const THINGS = ['owl', 'frog', 'goat', 'boat', 'lamp', 'horse', 'kite', 'map', 'fox', 'clock'];
const PLACES = ['bridge', 'library', 'market', 'harbour', 'school', 'station', 'river', 'mill'];
const DEEDS = ['found', 'painted', 'lost', 'bought', 'followed', 'carried', 'sold', 'drew'];

export class Storyteller {
  readonly #random: () => number;
  readonly #tokenizer: Tokenizer;

  constructor(tokenizer: Tokenizer, seed: number) {
    this.#tokenizer = tokenizer;
    this.#random = seededRandom(seed);
  }

  /** About this many tokens and no more, ending inside a sentence so that the model goes on. */
  story(tokens: number): string {
    const words: string[] = [];
    while (words.length <= tokens) words.push(...this.sentence().split(' '));
    let fits = 2;
    let tooMany = words.length;
    while (tooMany - fits > 1) {
      const middle = (fits + tooMany) >> 1;
      if (this.#tokenizer.encode(words.slice(0, middle).join(' ')).length <= tokens) fits = middle;
      else tooMany = middle;
    }
    return words.slice(0, fits).join(' ').replace(/[.,]$/, ' and');
  }

  /** Text whose likeliest continuation repeats it, which a penalty would prevent. */
  refrain(): string {
    const [name, thing] = [this.#pick(NAMES), this.#pick(THINGS)];
    return `${name} has a ${this.#pick(COLOURS)} ${thing}. The ${thing} is with ${name}, and the`;
  }

  question(): string {
    return `Describe a ${this.#pick(COLOURS)} ${this.#pick(THINGS)}.`;
  }

  /** Of five words or more. */
  sentence(): string {
    const [name, other, colour, thing, place, deed] = [NAMES, NAMES, COLOURS, THINGS, PLACES, DEEDS].map((words) =>
      this.#pick(words),
    );
    const day = 2 + Math.floor(this.#random() * 97);
    return this.#pick([
      `${name} has a ${colour} ${thing}.`,
      `On day ${day} they met ${name} at the ${place}.`,
      `The ${thing} was ${colour}, and ${name} waved.`,
      `${name} ${deed} a ${colour} ${thing} near the ${place}.`,
      `When ${name} came to the ${place}, ${other} had ${deed} the ${thing}.`,
      `Nobody at the ${place} knew why ${name} ${deed} it.`,
    ]);
  }

  #pick(words: string[]): string {
    return words[Math.floor(this.#random() * words.length)];
  }
}
