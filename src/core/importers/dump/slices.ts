import { sliceSource } from '../../formats/byte-source.ts';
import { rowBytes } from '../../formats/dtypes.ts';
import { bytesAt, type PlainArray } from '../../formats/plain-array.ts';
import { valueCount } from '../../formats/shape.ts';

/** Keeps `count` entries of one axis, from `first` on. */
export function slice(array: PlainArray, axis: number, first: number, count: number): PlainArray {
  const { shape, inPlace } = array;
  if (count === shape[axis]) return array;
  const runs = valueCount(shape.slice(0, axis));
  const bytesOf = (entries: number): number => entries * rowBytes(array.dtype, valueCount(shape.slice(axis + 1)));
  const sliced = { ...array, shape: shape.with(axis, count) };
  if (inPlace && runs === 1) {
    return { ...sliced, ...bytesAt(async () => sliceSource(await inPlace(), bytesOf(first), bytesOf(count))) };
  }
  return {
    ...sliced,
    inPlace: undefined,
    async readBytes() {
      const bytes = await array.readBytes();
      const kept = new Uint8Array(bytesOf(runs * count));
      for (let run = 0; run < runs; run++) {
        const from = bytesOf(run * shape[axis] + first);
        kept.set(bytes.subarray(from, from + bytesOf(count)), bytesOf(run * count));
      }
      return kept;
    },
  };
}

/** The entries of the first axis, as `NAME[0]`, `NAME[1]` and so on. One that cannot be read in parts is read once for them all. */
export function unstack(array: PlainArray): PlainArray[] {
  let bytes: Promise<Uint8Array> | undefined;
  const cached = { ...array, readBytes: () => (bytes ??= array.readBytes()) };
  return Array.from({ length: array.shape[0] }, (_, index) => ({
    ...slice(cached, 0, index, 1),
    name: `${array.name}[${index}]`,
    shape: array.shape.slice(1),
  }));
}
