// An embedding model ends in one vector for the whole text, which is of no token.
import { rootMeanSquare } from '../../compute/arrays.ts';
import type { PlainArray } from '../../formats/plain-array.ts';
import type { Model } from '../../model/model.ts';
import { layoutOf, readAllRows } from './layout.ts';
import { wordsOf } from './name-rules.ts';

/** `pooler_output` and `pooled_output` are not among these: BERT passes those through a layer of their own. */
const VECTOR_NAME = /(^|_)(emb|embeds?|embeddings?|vector)$/;
const LENGTH_SLACK = 0.02;

export function pools({ spec }: Model): boolean {
  return spec.stages.some(({ name }) => name === 'pooled');
}

/** The step of each array that is one row and is named as an embedding. A wrong one is like no step's values. */
export async function sentenceVectors(
  arrays: PlainArray[],
  tokenCount: number,
  model: Model,
): Promise<Map<string, string>> {
  const steps = new Map<string, string>();
  const normalizes = model.spec.stages.some(({ name }) => name === 'normalized');
  for (const array of pools(model) ? arrays : []) {
    const layout = layoutOf(array, tokenCount);
    if (layout?.rowCount !== 1 || layout.width !== model.spec.hiddenSize || !VECTOR_NAME.test(wordsOf(array.name))) {
      continue;
    }
    const length = rootMeanSquare(await readAllRows(array, layout)) * Math.sqrt(layout.width);
    steps.set(array.name, normalizes && Math.abs(length - 1) < LENGTH_SLACK ? 'normalized' : 'pooled');
  }
  return steps;
}
