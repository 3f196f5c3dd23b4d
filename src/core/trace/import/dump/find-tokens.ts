import { recoverTokens } from '../../../diagnosis/tokens/recover-tokens.ts';
import { isIntegerArray, readNumbers, type PlainArray } from '../../../formats/plain-array.ts';
import { valueCount } from '../../../formats/shape.ts';
import type { Model } from '../../../model/model.ts';
import { denseRecording } from '../../trace.ts';
import { guessTokenCount, layoutOf, readRows } from './layout.ts';
import type { Dump } from './open-dump.ts';

/** Each try reads the whole embedding table. */
const EMBEDDING_TRIES = 3;

/** By name, or as the only list of integers that is neither a mask nor a count of positions. */
export async function findTokenArray(
  arrays: PlainArray[],
  byName: Map<string, string>,
): Promise<PlainArray | undefined> {
  const lists = arrays.filter((array) => isIntegerArray(array) && array.shape.filter((size) => size > 1).length <= 1);
  const named = arrays.find(({ name }) => byName.get(name) === 'tokens');
  if (named) return named;
  const tokenCount = guessTokenCount(arrays);
  const candidates: PlainArray[] = [];
  for (const list of lists.filter(
    ({ name, shape }) => valueCount(shape) === tokenCount && !/label|target|pred|argmax|next/i.test(name),
  )) {
    const values = await readNumbers(list);
    if (values.some((value) => value > 1) && values.some((value, index) => value !== values[0] + index))
      candidates.push(list);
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
