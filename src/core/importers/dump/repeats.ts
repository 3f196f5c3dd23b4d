// Hooks often save one tensor under two names: a layer's output is the next one's input.
import type { PlainArray } from '../../formats/plain-array.ts';
import { layoutOf, readAllRows, readSomeRows } from './layout.ts';
import { compareRows } from './place/likeness.ts';

/** What a cast to BF16 changes. */
const SAME = 0.005;

/** Finds, among `holders`, the array whose values another repeats: all of them, or those of the last token. */
export function repeatFinder(
  holders: readonly PlainArray[],
  tokenCount: number,
): (array: PlainArray) => Promise<PlainArray | undefined> {
  const lastRows = new Map<PlainArray, Float32Array>();
  return async (array) => {
    const layout = layoutOf(array, tokenCount);
    if (!layout) return undefined;
    const ownLastRow = await readSomeRows(array, layout, layout.rowCount - 1, 1);
    for (const holder of holders) {
      const own = layoutOf(holder, tokenCount);
      if (own?.width !== layout.width || (layout.rowCount > 1 && layout.rowCount !== own.rowCount)) continue;
      const lastRow = lastRows.get(holder) ?? (await readSomeRows(holder, own, own.rowCount - 1, 1));
      lastRows.set(holder, lastRow);
      if (!areSame(ownLastRow, lastRow)) continue;
      if (layout.rowCount === 1) return holder;
      if (areSame(await readAllRows(array, layout), await readAllRows(holder, own))) return holder;
    }
    return undefined;
  };
}

function areSame(values: Float32Array, others: Float32Array): boolean {
  return compareRows(values, others).error < SAME || values.every((value, index) => Object.is(value, others[index]));
}
