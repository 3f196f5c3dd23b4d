// A recording whose values stay in a file. It has the shape of any other, and what reads it by rows never holds it whole.
import type { DenseRecording } from './trace.ts';

/** Gives [count, width], from the recording's row number `first` on. The caller must not modify it. */
export type RowReader = (first: number, count: number) => Float32Array;

type Table = Pick<DenseRecording, 'values' | 'width'>;

/** Not a field, so that a copy of a recording with other values does not inherit it. */
const readers = new WeakMap<object, RowReader>();

/** A loop that names `values` at each turn, of one recording or of two, reads each once. */
const KEPT_WHOLE = 2;
const keptWhole = new Map<RowReader, Float32Array>();

export function lazyRecording(width: number, rows: number[], read: RowReader): DenseRecording {
  const recording: DenseRecording = {
    kind: 'dense',
    width,
    rows,
    get values() {
      const values = keptWhole.get(read) ?? read(0, rows.length);
      keptWhole.set(read, values);
      const [oldest] = keptWhole.keys();
      if (keptWhole.size > KEPT_WHOLE) keptWhole.delete(oldest);
      return values;
    },
  };
  readers.set(recording, read);
  return recording;
}

export function isLazy(recording: object): boolean {
  return readers.has(recording);
}

/** [count, width], from row number `first` on. The caller must not modify it. */
export function readRows(table: Table, first: number, count: number): Float32Array {
  const read = readers.get(table);
  if (read) return read(first, count);
  const { values, width } = table;
  return first === 0 && count * width === values.length
    ? values
    : values.subarray(first * width, (first + count) * width);
}

/** Lazy where `source` is, and otherwise read at once. */
export function derivedRecording(
  source: DenseRecording,
  { width = source.width, rows = source.rows }: Partial<Pick<DenseRecording, 'width' | 'rows'>>,
  read: RowReader,
): DenseRecording {
  return isLazy(source)
    ? lazyRecording(width, rows, read)
    : { kind: 'dense', width, rows, values: read(0, rows.length) };
}
