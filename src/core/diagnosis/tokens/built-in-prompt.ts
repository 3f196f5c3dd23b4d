import { requireWithinLimit } from '../../formats/limits.ts';
import { attentionsOf } from '../../model/graph/read-settings.ts';
import type { Model, Tokenizer } from '../../model/model.ts';
import { requirePositions } from '../../runtime/engine.ts';
import { Storyteller } from './storyteller.ts';

const OPENING = 'Ada has a green owl. On day 12, 3,407 of them met Kai at the bridge:\n"Café? Naïve!"';
const ENDING = ' The owl was';
/** For a model whose tokenizer is not at hand. */
export const PLAIN_PROMPT = OPENING + ENDING;
/** Past this, passing the window would take minutes; the result then says that it was not passed. */
const LONGEST_WINDOW = 1024;
/** Room for tokens beyond the window, and for the decode steps. */
const MARGIN = 8;
/** The rest of a long prompt is a story. On a sentence that repeats, even a ruined model would show no loss. */
const STORY_SEED = 0;
const FEWEST_TOKENS_IN_A_SENTENCE = 5;

/** A prompt that holds digits, special tokens and high token IDs, and is longer than the sliding window, or else `tokenCount` long. */
export async function builtInPrompt(model: Model, tokenCount?: number): Promise<string> {
  const tokenizer = await model.tokenizer();
  let body = [OPENING, ...awkwardTokens(tokenizer, model.spec.vocabSize)].join('');
  const { maxPositions } = model.spec;
  if (tokenCount !== undefined) {
    requireWithinLimit('traceTokens', tokenCount, "The prompt's length, in tokens");
    requirePositions(model.spec, tokenCount);
    return ofLength(tokenizer, body, tokenCount);
  }
  const windows = attentionsOf(model.spec)
    .flatMap(({ window }) => window ?? [])
    .filter((size) => size <= LONGEST_WINDOW);
  const wanted = Math.min(Math.max(0, ...windows) + MARGIN, maxPositions - 8 * MARGIN);
  const teller = new Storyteller(tokenizer, STORY_SEED);
  while (tokenizer.encode(body + ENDING).length < wanted) body += ` ${teller.sentence()}`;
  return body + ENDING;
}

/** The longest start of `opening`, and of a story after it, that has no more than `tokenCount` tokens. */
function ofLength(tokenizer: Tokenizer, opening: string, tokenCount: number): string {
  const teller = new Storyteller(tokenizer, STORY_SEED);
  const story = Array.from({ length: Math.ceil(tokenCount / FEWEST_TOKENS_IN_A_SENTENCE) }, () => teller.sentence());
  const text = [opening, ...story].join(' ');
  let fitting = 1;
  let tooLong = text.length + 1;
  while (tooLong - fitting > 1) {
    const middle = (fitting + tooLong) >> 1;
    const { length } = tokenizer.encode(text.slice(0, middle));
    if (length === tokenCount) return text.slice(0, middle).toWellFormed();
    if (length < tokenCount) fitting = middle;
    else tooLong = middle;
  }
  return text.slice(0, fitting).toWellFormed();
}

/** The text of two special tokens, and of the two highest ordinary ones that are whole words or parts of words. */
function awkwardTokens(tokenizer: Tokenizer, vocabSize: number): string[] {
  const special = [...tokenizer.specialIds].filter((id) => id !== tokenizer.bosId && id < vocabSize);
  const chatMarkers = special.filter((id) => tokenizer.chatTemplate?.includes(tokenizer.decode([id])));
  const markers = (chatMarkers.length > 0 ? chatMarkers : special).map((id) => tokenizer.decode([id]));
  const high: string[] = [];
  for (let id = Math.min(tokenizer.size, vocabSize) - 1; id >= 0 && high.length < 2; id--) {
    const text = tokenizer.decode([id]);
    if (!tokenizer.specialIds.has(id) && /^ ?\p{L}+$/u.test(text)) high.push(text.startsWith(' ') ? text : `\n${text}`);
  }
  return [...markers.filter((text) => text.trim()).slice(0, 2), ...high];
}
