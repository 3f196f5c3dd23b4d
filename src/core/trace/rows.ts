import type { DenseRecording, Recording } from './trace.ts';

/** Row number `index` of the recording, which need not be token `index`'s. */
export function rowOf({ values, width }: Pick<DenseRecording, 'values' | 'width'>, index: number): Float32Array {
  return values.subarray(index * width, (index + 1) * width);
}

/** Null where the recording has no row for that token. */
export function rowOfToken(recording: DenseRecording, token: number): Float32Array | null {
  const index = recording.rows[token] === token ? token : recording.rows.indexOf(token);
  return index < 0 ? null : rowOf(recording, index);
}

export function selectRows(values: Float32Array, width: number, indexes: readonly number[]): Float32Array {
  const selected = new Float32Array(indexes.length * width);
  indexes.forEach((index, position) => selected.set(rowOf({ values, width }, index), position * width));
  return selected;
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
  const indexes = rows.map((token) => recording.rows.indexOf(token));
  return { ...recording, rows, values: selectRows(recording.values, recording.width, indexes) };
}
