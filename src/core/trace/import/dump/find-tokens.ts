import { recoverTokens } from '../../../diagnosis/tokens/recover-tokens.ts';
import { isIntegerArray, readNumbers, type PlainArray } from '../../../formats/plain-array.ts';
import { valueCount } from '../../../formats/shape.ts';
import type { Model } from '../../../model/model.ts';
import { denseRecording } from '../../trace.ts';
import { guessTokenCount, layoutOf, readRows } from './layout.ts';
import type { Dump } from './open-dump.ts';

/** Each try reads the whole embedding table. */
const EMBEDDING_TRIES = 3;
/** Lists of token IDs that the model gave, rather than was fed. */
const OUTPUT_NAME = /label|target|pred|argmax|next/i;

/** By name, or as the only list of integers that is neither a mask nor a count of positions. */
export async function findTokenArray(
  arrays: PlainArray[],
  byName: Map<string, string>,
): Promise<PlainArray | undefined> {
  const named = arrays.find(({ name }) => byName.get(name) === 'tokens');
  if (named) return named;
  const tokenCount = guessTokenCount(arrays);
  const lists = arrays.filter((array) => isIntegerArray(array) && array.shape.filter((size) => size > 1).length <= 1);
  const candidates: PlainArray[] = [];
  for (const list of lists) {
    if (valueCount(list.shape) !== tokenCount || OUTPUT_NAME.test(list.name)) continue;
    const values = await readNumbers(list);
    const isMask = values.every((value) => value <= 1);
    const isPositions = values.every((value, index) => value === values[0] + index);
    if (!isMask && !isPositions) candidates.push(list);
  }
  return candidates.length === 1 ? candidates[0] : undefined;
}

/** For a dump without token IDs: those of the prompt, or those that one of its tensors is the embeddings of. */
export async function inferTokens(
  { arrays, metadata }: Dump,
  model: Model,
  prompt = metadata.prompt,
): Promise<number[] | null> {
  const count = guessTokenCount(arrays);
  const encoded = prompt ? (await model.tokenizer()).encode(prompt) : null;
  if (encoded?.length === count) return encoded;

  // The likeliest first: those named for embeddings, then those of layer 0, of no layer, and of later layers.
  const lateness = ({ name }: PlainArray): number => (/emb/i.test(name) ? -1 : Number(/\d+/.exec(name)?.[0] ?? 0.5));
  const candidates = arrays
    .toSorted((a, b) => lateness(a) - lateness(b))
    .flatMap((array) => {
      const layout = layoutOf(array, count);
      return layout?.rowCount === count && layout.width === model.spec.hiddenSize ? [{ array, layout }] : [];
    });
  for (const { array, layout } of candidates.slice(0, EMBEDDING_TRIES)) {
    const recovered = await recoverTokens(model, denseRecording(await readRows(array, layout), layout.width), []);
    if (recovered.size === count) return [...recovered.values()];
  }
  return null;
}
