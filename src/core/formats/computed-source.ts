import { VALUE_BYTES } from '../memory-budget.ts';
import type { ByteSource } from './byte-source.ts';
import { packValues } from './scan-values.ts';

/** The F32 bytes of a matrix that is stored nowhere. Only the rows that a read touches are computed. */
export function computedSource(
  name: string,
  { rows, columns }: { rows: number; columns: number },
  readRows: (firstRow: number, rowCount: number) => Promise<Float32Array>,
): ByteSource {
  const stride = VALUE_BYTES * columns;
  return {
    name,
    size: rows * stride,
    async read(offset, length) {
      const firstRow = Math.floor(offset / stride);
      const values = await readRows(firstRow, Math.ceil((offset + length) / stride) - firstRow);
      return packValues(values).bytes.subarray(offset % stride, (offset % stride) + length);
    },
  };
}
