import type { Weight } from '../../model/weight.ts';

/** The same rows of both sides, each [rowCount, columns]. */
export interface SampledRows {
  found: Float32Array;
  expected: Float32Array;
  columns: number;
  rowCount: number;
}

/** Up to `wanted` rows, evenly spread. Both sides must be as wide. */
export async function sampleRows(
  candidate: Weight,
  source: Weight,
  wanted: number,
  mostColumns = Infinity,
): Promise<SampledRows> {
  const rows = Math.min(candidate.rows, source.rows);
  const rowCount = Math.min(wanted, rows);
  const columns = Math.min(source.columns, mostColumns);
  const read = async (side: Weight): Promise<Float32Array> => {
    const values = new Float32Array(rowCount * columns);
    for (let index = 0; index < rowCount; index++) {
      const row = await side.readRows(Math.floor(((index + 0.5) * rows) / rowCount), 1);
      values.set(row.subarray(0, columns), index * columns);
    }
    return values;
  };
  const [found, expected] = await Promise.all([candidate, source].map(read));
  return { found, expected, columns, rowCount };
}
