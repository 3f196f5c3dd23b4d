import type { StoredTensor } from '../../formats/artifact.ts';
import { decodeValues, rowBytes } from '../../formats/dtypes.ts';
import { valueCount } from '../../formats/shape.ts';
import { readWhole, type Weight } from '../weight.ts';
import { withPackedRows, withWholeValues } from './derived-weight.ts';
import { pairedIndex } from './pair-order.ts';

/** The tensor in the shape that its file gives it, with all axes but the last as rows. */
export function storedWeight(name: string, stored: StoredTensor): Weight {
  const { dtype, shape, bytes } = stored;
  const columns = shape.at(-1) ?? 1;
  const rows = valueCount(shape.slice(0, -1));
  if (stored.layout === 'col') {
    const transpose = storedWeight(name, { ...stored, shape: [columns, rows], layout: 'row' });
    return transposedPart({ ...transpose, stored }, 0, rows);
  }

  const identity = { name, rows, columns, stored };
  const stride = rowBytes(dtype, columns);
  if (stride * rows === bytes.size) {
    return withPackedRows(identity, dtype, (firstRow, rowCount, into) =>
      bytes.read(firstRow * stride, rowCount * stride, into),
    );
  }
  // The blocks run on across the ends of rows.
  return withWholeValues(identity, async () => decodeValues(dtype, await bytes.read(0, bytes.size), rows * columns));
}

/** `count` columns from `first` on, as rows. */
export function transposedPart(weight: Weight, first: number, count: number): Weight {
  const { rows, columns } = weight;
  // A band of rows at a time keeps both the reads and the writes in the CPU's cache.
  const bandRows = 32;
  return withWholeValues({ ...weight, rows: count, columns: rows }, async () => {
    const values = await readWhole(weight);
    const result = new Float32Array(count * rows);
    for (let firstRow = 0; firstRow < rows; firstRow += bandRows) {
      const endRow = Math.min(rows, firstRow + bandRows);
      for (let column = 0; column < count; column++) {
        for (let row = firstRow; row < endRow; row++) {
          result[column * rows + row] = values[row * columns + first + column];
        }
      }
    }
    return result;
  });
}

export function rowRange(weight: Weight, first: number, count: number): Weight {
  return withPackedRows({ ...weight, rows: count }, weight.packedType, (firstRow, rowCount, into) =>
    weight.readPacked(first + firstRow, rowCount, into),
  );
}

/** A vector of `size` values, each computed from the stored vector. */
export function mappedVector(
  weight: Weight,
  size: number,
  value: (stored: Float32Array, index: number) => number,
): Weight {
  return withWholeValues({ ...weight, columns: size }, async () => {
    const stored = await readWhole(weight);
    return new Float32Array(size).map((_, index) => value(stored, index));
  });
}

/** Rows in Hugging Face order, from rows in adjacent-pair order. They move whole, so they stay packed. */
export function unpairedRows(weight: Weight, headDim: number): Weight {
  const stride = rowBytes(weight.packedType, weight.columns);
  return withPackedRows(weight, weight.packedType, async (firstRow, rowCount) => {
    const start = firstRow - (firstRow % headDim);
    const heads = await weight.readPacked(start, Math.ceil((firstRow + rowCount - start) / headDim) * headDim);
    const result = new Uint8Array(rowCount * stride);
    for (let row = 0; row < rowCount; row++) {
      const from = (pairedIndex(firstRow + row, headDim) - start) * stride;
      result.set(heads.subarray(from, from + stride), row * stride);
    }
    return result;
  });
}
