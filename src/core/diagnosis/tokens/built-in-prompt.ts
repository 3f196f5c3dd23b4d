import { attentionsOf } from '../../model/graph/read-settings.ts';
import type { Model, Tokenizer } from '../../model/model.ts';

const OPENING = 'Ada has a green owl. On day 12, 3,407 of them met Kai at the bridge:\n"Café? Naïve!"';
const FILLER = ' The owl was green, and Kai waved to Ada from the bridge on day 28.';
const ENDING = ' The owl was';
/** For a model whose tokenizer is not at hand. */
export const PLAIN_PROMPT = OPENING + ENDING;
/** Past this, passing the window would take minutes; the result then says that it was not passed. */
const LONGEST_WINDOW = 1024;
/** Room for tokens beyond the window, and for the decode steps. */
const MARGIN = 8;

/** A prompt that holds digits, special tokens and high token IDs, and is longer than the sliding window. */
export async function builtInPrompt(model: Model): Promise<string> {
  const tokenizer = await model.tokenizer();
  const { maxPositions } = model.spec;
  const windows = attentionsOf(model.spec)
    .flatMap(({ window }) => window ?? [])
    .filter((size) => size <= LONGEST_WINDOW);
  const wanted = Math.min(Math.max(0, ...windows) + MARGIN, maxPositions - 8 * MARGIN);
  let body = [OPENING, ...awkwardTokens(tokenizer, model.spec.vocabSize)].join('');
  while (tokenizer.encode(body + ENDING).length < wanted) body += FILLER;
  return body + ENDING;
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
