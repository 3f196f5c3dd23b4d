import { rowBytes } from '../../formats/dtypes.ts';
import type { PlainArray } from '../../formats/plain-array.ts';
import { valueCount } from '../../formats/shape.ts';

/** Keeps `count` entries of one axis, from `first` on. */
export function slice(array: PlainArray, axis: number, first: number, count: number): PlainArray {
  const { shape } = array;
  if (count === shape[axis]) return array;
  return {
    ...array,
    shape: shape.with(axis, count),
    async readBytes() {
      const bytes = await array.readBytes();
      const entryBytes = rowBytes(array.dtype, valueCount(shape.slice(axis + 1)));
      const runs = valueCount(shape.slice(0, axis));
      const kept = new Uint8Array(runs * count * entryBytes);
      for (let run = 0; run < runs; run++) {
        const from = (run * shape[axis] + first) * entryBytes;
        kept.set(bytes.subarray(from, from + count * entryBytes), run * count * entryBytes);
      }
      return kept;
    },
  };
}

/** The entries of the first axis, as `NAME[0]`, `NAME[1]` and so on. The array is read once for them all. */
export function unstack(array: PlainArray): PlainArray[] {
  let bytes: Promise<Uint8Array> | undefined;
  const cached = { ...array, readBytes: () => (bytes ??= array.readBytes()) };
  return Array.from({ length: array.shape[0] }, (_, index) => ({
    ...slice(cached, 0, index, 1),
    name: `${array.name}[${index}]`,
    shape: array.shape.slice(1),
  }));
}
