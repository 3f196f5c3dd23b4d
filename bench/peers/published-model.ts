import type { Model } from '../../src/core/model/model.ts';
import { openModel, resolveModelPath } from '../../src/main/models/resolve.ts';
import { convertedGguf } from './generated.ts';
import type { Bench } from './row.ts';

const STORY =
  'Ada has a green owl. On day 12 they met Kai at the bridge, and the three of them walked down to the sea. ' +
  'It rained until noon, so the boats stayed in. Later the wind turned, and a ship came round the cape with 40 sails. ';

/** A text of exactly `count` tokens for the model at `path`. */
export async function promptOf(path: string, count: number) {
  const tokenizer = await (await openModel(path)).tokenizer();
  const tokensIn = (text: string) => tokenizer.encode(text).length;
  const story = STORY.repeat(Math.ceil(count / 16));
  // The count grows with the length, but for a word that is cut in two. So halving comes near, and steps do the rest.
  let length = 0;
  for (let step = 2 ** Math.floor(Math.log2(story.length)); step >= 8; step /= 2) {
    if (tokensIn(story.slice(0, length + step)) < count - 4) length += step;
  }
  for (const end = length + STORY.length; length <= end; length++) {
    if (tokensIn(story.slice(0, length)) === count) return story.slice(0, length);
  }
  throw new Error(`No start of the story is ${count} tokens long.`);
}

/** IDs spread over the vocabulary, for work whose time does not depend on the text. */
export function someTokens({ spec }: Model, count: number) {
  return Array.from({ length: count }, (_, index) => (index * 7919) % spec.vocabSize);
}

/** What the names of its files in the cache begin with. */
export function cacheNameOf({ model }: Bench) {
  return model.replace(/\W+/g, '-').replace(/^-/, '');
}

export async function ggufOf(bench: Bench, type: 'F16' | 'Q4_K_M'): Promise<string> {
  return convertedGguf(bench, await resolveModelPath(bench.model), cacheNameOf(bench), type);
}
