import { isFloatArray, readFloats, type PlainArray } from '../../formats/plain-array.ts';
import { valueCount } from '../../formats/shape.ts';
import { arrayRecording } from '../../trace/array-recording.ts';
import type { Shelf } from '../../trace/shelf.ts';
import { consecutiveRows, denseRecording, type DenseRecording } from '../../trace/trace.ts';
import { slice } from './slices.ts';

/** How an array holds [rows, width]. `groups` is the size of an axis before the tokens': heads, or the whole width. */
export interface RowLayout {
  rowCount: number;
  width: number;
  groups: number;
}

/** `firstRow` is the token of its first row, where it holds only some. */
export type RowsArray = PlainArray & { firstRow?: number };

/** Without the leading axes of size one that a batch adds. */
function unbatched(shape: readonly number[]): number[] {
  const first = shape.findIndex((size) => size !== 1);
  return first < 0 ? [1] : shape.slice(first);
}

/** Where a dump has no token IDs: the commonest size of the axis before the last. */
export function guessTokenCount(arrays: readonly PlainArray[]): number {
  const sizes = arrays.filter(isFloatArray).flatMap(({ shape }) => unbatched(shape).at(-2) ?? []);
  const bySize = [...Map.groupBy(sizes, (size) => size).values()];
  return bySize.sort((a, b) => b.length - a.length).at(0)?.[0] ?? 1;
}

/** Takes [tokens, width], [tokens, heads, size], [heads, tokens, size], [width, tokens] and one bare row. */
export function layoutOf(array: PlainArray, tokenCount: number): RowLayout | null {
  const shape = unbatched(array.shape);
  const size = valueCount(shape);
  if (!isFloatArray(array) || size === 0 || shape.length > 3) return null;
  if (shape.length === 1 || tokenCount === 1) return { rowCount: 1, width: size, groups: 1 };
  // With a batch axis, four axes are PyTorch's [batch, heads, tokens, size] wherever that fits.
  const isHeadMajor = shape[1] === tokenCount && (shape[0] !== tokenCount || array.shape.length === 4);
  if (isHeadMajor) return { rowCount: tokenCount, width: size / tokenCount, groups: shape[0] };
  const fits = shape[0] === tokenCount || (shape.length === 2 && shape[0] < tokenCount);
  return fits ? { rowCount: shape[0], width: size / shape[0], groups: 1 } : null;
}

/** The array as [rows, width], if it has fewer rows than there are tokens. `generate`'s are stacked as [steps, 1, width]. */
export function asPartial(array: PlainArray, tokenCount: number): PlainArray | null {
  const [steps, batch, width] = array.shape;
  const isStacked = array.shape.length === 3 && batch === 1;
  const layout = layoutOf(isStacked ? { ...array, shape: [steps, width] } : array, tokenCount);
  return layout && layout.rowCount < tokenCount ? { ...array, shape: [layout.rowCount, layout.width] } : null;
}

/** [rowCount, width] */
export async function readAllRows(array: PlainArray, { rowCount, width, groups }: RowLayout): Promise<Float32Array> {
  const stored = await readFloats(array);
  if (groups === 1) return stored;
  const groupWidth = width / groups;
  const values = new Float32Array(stored.length);
  for (let group = 0; group < groups; group++) {
    for (let row = 0; row < rowCount; row++) {
      const from = (group * rowCount + row) * groupWidth;
      values.set(stored.subarray(from, from + groupWidth), row * width + group * groupWidth);
    }
  }
  return values;
}

/** [count, width], from row number `first` on. Where the layout allows, no more than that is read. */
export async function readSomeRows(
  array: PlainArray,
  layout: RowLayout,
  first: number,
  count: number,
): Promise<Float32Array> {
  const { rowCount, width, groups } = layout;
  if (groups === 1) return readFloats(slice({ ...array, shape: [rowCount, width] }, 0, first, count));
  return (await readAllRows(array, layout)).slice(first * width, (first + count) * width);
}

/** The array as a recording whose first row is that of the token `first`. */
export async function recordingOf(
  array: PlainArray,
  layout: RowLayout,
  first: number,
  shelf: Shelf,
): Promise<DenseRecording> {
  const { rowCount, width, groups } = layout;
  if (groups === 1) return arrayRecording(array, { rows: consecutiveRows(first, rowCount), width }, shelf);
  return shelf.put(denseRecording(await readAllRows(array, layout), width, first));
}
