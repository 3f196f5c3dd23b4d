import type { PlainArray } from '../../formats/plain-array.ts';
import type { Model } from '../../model/model.ts';
import { denseRecording } from '../../trace/trace.ts';
import { recoverTokens } from '../recover-tokens.ts';
import { guessTokenCount, layoutOf, readAllRows } from './layout.ts';
import type { Dump } from './open-dump.ts';

/** Each try reads the whole embedding table. */
const EMBEDDING_TRIES = 3;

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
    const recovered = await recoverTokens(model, denseRecording(await readAllRows(array, layout), layout.width), []);
    if (recovered.size === count) return [...recovered.values()];
  }
  return null;
}
