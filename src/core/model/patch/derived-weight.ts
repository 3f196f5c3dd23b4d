import { decodeValues, rowBytes } from '../../formats/dtypes.ts';
import type { Weight } from '../weight.ts';

/** A weight with the name, shape and origin of `base`, and other values. */
export function withValues(
  base: Pick<Weight, 'name' | 'rows' | 'columns' | 'stored'>,
  readRows: Weight['readRows'],
): Weight {
  const { name, rows, columns, stored } = base;
  return {
    ...{ name, rows, columns, stored },
    packedType: 'F32',
    readRows,
    async readPacked(firstRow, rowCount) {
      const values = await readRows(firstRow, rowCount);
      return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    },
  };
}

/** The same, for rows that stay packed. */
export function withPackedRows(base: Weight, packedType: string, readPacked: Weight['readPacked']): Weight {
  const { name, rows, columns, stored } = base;
  const bytesPerRow = rowBytes(packedType, columns);
  return {
    ...{ name, rows, columns, stored },
    packedType,
    readPacked,
    async readRows(firstRow, rowCount) {
      const bytes = await readPacked(firstRow, rowCount);
      const values = new Float32Array(rowCount * columns);
      for (let row = 0; row < rowCount; row++) {
        values.set(decodeValues(packedType, bytes.subarray(row * bytesPerRow), columns), row * columns);
      }
      return values;
    },
  };
}

export function renamed(weight: Weight, name: string): Weight {
  const { rows, columns, stored, packedType } = weight;
  return {
    ...{ name, rows, columns, stored, packedType },
    readPacked: (firstRow, rowCount, into) => weight.readPacked(firstRow, rowCount, into),
    readRows: (firstRow, rowCount) => weight.readRows(firstRow, rowCount),
  };
}
