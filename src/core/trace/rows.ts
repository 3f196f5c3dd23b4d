import { BUDGET, rowsWithin } from '../memory-budget.ts';
import { derivedRecording, isLazy, lazyRecording, readRows } from './lazy-recording.ts';
import type { DenseRecording, Recording } from './trace.ts';

/** Row number `index` of the recording, which need not be token `index`'s. */
export function rowOf(table: Pick<DenseRecording, 'values' | 'width'>, index: number): Float32Array {
  return readRows(table, index, 1);
}

/** The number of a token's row among `rows`, which ascend; -1 where it has none. */
export function indexOfToken(rows: readonly number[], token: number): number {
  let low = 0;
  let high = rows.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle] < token) low = middle + 1;
    else high = middle;
  }
  return rows[low] === token ? low : -1;
}

/** Null where the recording has no row for that token. */
export function rowOfToken(recording: DenseRecording, token: number): Float32Array | null {
  const index = indexOfToken(recording.rows, token);
  return index < 0 ? null : rowOf(recording, index);
}

export function selectRows(values: Float32Array, width: number, indexes: readonly number[]): Float32Array {
  return gatherRows({ values, width }, indexes);
}

function gatherRows(table: Pick<DenseRecording, 'values' | 'width'>, indexes: readonly number[]): Float32Array {
  const gathered = new Float32Array(indexes.length * table.width);
  indexes.forEach((index, position) => gathered.set(rowOf(table, index), position * table.width));
  return gathered;
}

/** The part of a recording that belongs to some tokens. Null where that is nothing. */
export function keepTokens(recording: Recording, keep: (token: number) => boolean): Recording | null {
  const rows = recording.rows.filter(keep);
  if (rows.length === recording.rows.length) return recording;
  if (rows.length === 0) return null;
  if (recording.kind === 'sampled') {
    // The summary was of all the rows.
    return { ...recording, rows, samples: recording.samples.filter(({ token }) => keep(token)), summary: undefined };
  }
  const indexes = rows.map((token) => indexOfToken(recording.rows, token));
  return derivedRecording(recording, { rows }, (first, count) =>
    gatherRows(recording, indexes.slice(first, first + count)),
  );
}

/** The same values, as the rows of other tokens. */
export function atTokens(recording: DenseRecording, rows: number[]): DenseRecording {
  return derivedRecording(recording, { rows }, (first, count) => readRows(recording, first, count));
}

/** `fill` writes each new row, of `width` values, from the old one. */
export function transformRows(
  recording: DenseRecording,
  width: number,
  fill: (row: Float32Array, old: Float32Array, token: number) => void,
): DenseRecording {
  return derivedRecording(recording, { width }, (first, count) => {
    const mapped = { values: new Float32Array(count * width), width };
    for (let index = 0; index < count; index++) {
      fill(rowOf(mapped, index), rowOf(recording, first + index), recording.rows[first + index]);
    }
    return mapped.values;
  });
}

/** Recordings of one width, one after another. */
export function joinRecordings(parts: readonly DenseRecording[]): DenseRecording {
  if (parts.length === 1) return parts[0];
  const [{ width }] = parts;
  const rows = parts.flatMap((part) => part.rows);
  function read(first: number, count: number): Float32Array {
    const joined = new Float32Array(count * width);
    let partStart = 0;
    for (const part of parts) {
      const [from, to] = [Math.max(first, partStart), Math.min(first + count, partStart + part.rows.length)];
      if (from < to) joined.set(readRows(part, from - partStart, to - from), (from - first) * width);
      partStart += part.rows.length;
    }
    return joined;
  }
  return parts.some(isLazy)
    ? lazyRecording(width, rows, read)
    : { kind: 'dense', width, rows, values: read(0, rows.length) };
}

/** All its values in order, a chunk of whole rows at a time. */
export function* chunksOf(recording: DenseRecording): Generator<Float32Array, undefined> {
  const { length } = recording.rows;
  const step = rowsWithin(BUDGET.chunk, recording.width);
  for (let first = 0; first < length; first += step) yield readRows(recording, first, Math.min(step, length - first));
}
