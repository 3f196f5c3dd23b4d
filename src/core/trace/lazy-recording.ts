// A recording whose values stay in a file. It has the shape of any other, and what reads it by rows never holds it whole.
import { rowsWithin } from '../memory-budget.ts';
import type { DenseRecording } from './trace.ts';

/** Gives [count, width], from the recording's row number `first` on. The caller must not modify it. */
export type RowReader = (first: number, count: number) => Float32Array;

type Table = Pick<DenseRecording, 'values' | 'width'>;

/** Not a field, so that a copy of a recording with other values does not inherit it. */
const readers = new WeakMap<object, RowReader>();

interface RowBlock {
  first: number;
  values: Float32Array;
}

/** Rows are mostly read one after another, from a few recordings in turn, so each read takes this much and is kept. */
const BLOCK_BYTES = 2 ** 20;
const keptBlocks = { most: 8, byReader: new Map<RowReader, RowBlock>() };
/** A loop that names `values` at each turn, of one recording or of two, reads each once. */
const keptWhole = { most: 2, byReader: new Map<RowReader, RowBlock>() };

function keep({ most, byReader }: typeof keptBlocks, read: RowReader, block: RowBlock): RowBlock {
  byReader.set(read, block);
  const [oldest] = byReader.keys();
  if (byReader.size > most) byReader.delete(oldest);
  return block;
}

export function lazyRecording(width: number, rows: number[], read: RowReader): DenseRecording {
  const recording: DenseRecording = {
    kind: 'dense',
    width,
    rows,
    get values() {
      return (keptWhole.byReader.get(read) ?? keep(keptWhole, read, { first: 0, values: read(0, rows.length) })).values;
    },
  };
  const blockRows = rowsWithin(BLOCK_BYTES, width);
  readers.set(recording, (first, count) => {
    if (count > 1) return read(first, count);
    const start = first - (first % blockRows);
    let block = keptBlocks.byReader.get(read);
    if (block?.first !== start) {
      block = keep(keptBlocks, read, { first: start, values: read(start, Math.min(blockRows, rows.length - start)) });
    }
    return block.values.subarray((first - start) * width, (first - start + count) * width);
  });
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
