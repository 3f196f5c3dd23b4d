import type { StoredTensor } from '../artifact.ts';
import { dataViewOf } from '../byte-source.ts';
import { decodeValues, rowBytes } from '../dtypes.ts';
import type { BitGrid, Grid, PackOrder } from './packing.ts';

export const WORD_BITS = 32;
const WORD_BYTES = 4;

/** The slot of value `index`, of `count` in a word. */
const SLOTS: Record<PackOrder, (index: number, count: number) => number> = {
  sequential: (index) => index,
  interleaved: (index, count) => (index >> 1) + (index & 1) * (count / 2),
  deinterleaved: (index, count) => 2 * (index % (count / 2)) + Math.floor(index / (count / 2)),
  reversed: (index, count) => count - 1 - index,
  'pairs-swapped': (index) => index ^ 1,
};

/** A row of a transposed tensor is spread over all of it. So it is kept for the next, but not against the collector. */
const keptBytes = new WeakMap<StoredTensor, WeakRef<Uint8Array>>();
const keptValues = new WeakMap<StoredTensor, WeakRef<Float32Array>>();

async function allBytes(tensor: StoredTensor): Promise<Uint8Array> {
  const bytes = keptBytes.get(tensor)?.deref() ?? (await tensor.bytes.read(0, tensor.bytes.size));
  keptBytes.set(tensor, new WeakRef(bytes));
  return bytes;
}

/** The caller must not modify the result. */
export async function allValues(tensor: StoredTensor): Promise<Float32Array> {
  const count = tensor.bytes.size / rowBytes(tensor.dtype, 1);
  const values = keptValues.get(tensor)?.deref() ?? decodeValues(tensor.dtype, await allBytes(tensor), count);
  keptValues.set(tensor, new WeakRef(values));
  return values;
}

/** [rowCount, columns]. */
export async function readGrid(grid: Grid, firstRow: number, rowCount: number): Promise<Float32Array> {
  const { tensor, rows, columns } = grid;
  if (!grid.isTransposed) {
    const stride = rowBytes(tensor.dtype, columns);
    return decodeValues(
      tensor.dtype,
      await tensor.bytes.read(firstRow * stride, rowCount * stride),
      rowCount * columns,
    );
  }
  const stored = await allValues(tensor);
  const values = new Float32Array(rowCount * columns);
  for (let column = 0; column < columns; column++) {
    for (let row = 0; row < rowCount; row++) values[row * columns + column] = stored[column * rows + firstRow + row];
  }
  return values;
}

/** [rowCount, columns]. */
export async function readBitGrid(grid: BitGrid, firstRow: number, rowCount: number): Promise<Uint8Array> {
  const { tensor, rows, columns, along, isTransposed = false } = grid;
  const isByRow = along === 'columns';
  // A line is one stream of bits. It is a row of the tensor, or else a column of its words.
  const lines = isByRow ? rows : columns;
  const isStoredRow = isByRow !== isTransposed;
  const lineStride = isStoredRow ? tensor.bytes.size / lines : WORD_BYTES;
  const wordStride = isStoredRow ? WORD_BYTES : lines * WORD_BYTES;
  const isRange = isByRow && isStoredRow;
  const bytes = await (isRange ? tensor.bytes.read(firstRow * lineStride, rowCount * lineStride) : allBytes(tensor));

  const codes = new Uint8Array(rowCount * columns);
  const unpack = lineUnpacker(grid, wholeWords(bytes, lineStride), wordStride, codes);
  if (isByRow) {
    const skipped = isRange ? 0 : firstRow;
    for (let row = 0; row < rowCount; row++) unpack((skipped + row) * lineStride, 0, columns, row * columns, 1);
  } else {
    for (let column = 0; column < columns; column++) unpack(column * lineStride, firstRow, rowCount, column, columns);
  }
  return codes;
}

/** A tensor of bytes may end inside a word. */
function wholeWords(bytes: Uint8Array, lineStride: number): DataView {
  if (lineStride % WORD_BYTES === 0) return dataViewOf(bytes);
  const padded = new Uint8Array(bytes.length + WORD_BYTES);
  padded.set(bytes);
  return new DataView(padded.buffer);
}

/** Puts `count` codes of the line at byte `start`, from its code `first` on, at every `step`th place from `to`. */
type LineUnpacker = (start: number, first: number, count: number, to: number, step: number) => void;

function lineUnpacker(grid: BitGrid, words: DataView, wordStride: number, codes: Uint8Array): LineUnpacker {
  const { bits, order = 'sequential' } = grid;
  const mask = 2 ** bits - 1;
  const one = grid.isLessOne ? 1 : 0;
  if (WORD_BITS % bits !== 0) {
    return (start, first, count, to, step) => {
      for (let index = 0, bit = first * bits; index < count; index++, bit += bits) {
        const at = start + (bit >>> 5) * wordStride;
        const shift = bit & 31;
        const rest = shift + bits > WORD_BITS ? words.getInt32(at + wordStride, true) << (WORD_BITS - shift) : 0;
        codes[to + index * step] = (((words.getInt32(at, true) >>> shift) | rest) + one) & mask;
      }
    };
  }
  const perWord = WORD_BITS / bits;
  const shifts = Int32Array.from({ length: perWord }, (_, index) => bits * SLOTS[order](index, perWord));
  // Writers subtract the ones from the whole word, so a zero point of 0 has borrowed from its neighbour.
  const ones = shifts.reduce((word, shift) => word | (one << shift), 0);
  return (start, first, count, to, step) => {
    let at = start + Math.floor(first / perWord) * wordStride;
    for (let index = 0, slot = first % perWord; index < count; at += wordStride, slot = 0) {
      const word = (words.getInt32(at, true) + ones) | 0;
      for (; slot < perWord && index < count; slot++, index++) {
        codes[to + index * step] = (word >>> shifts[slot]) & mask;
      }
    }
  };
}
