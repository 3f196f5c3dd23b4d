import type { StoredTensor } from '../../formats/artifact.ts';
import { decodeValues, rowBytes, storageType } from '../../formats/dtypes.ts';
import { readWhole, type Weight } from '../weight.ts';

type Identity = Pick<Weight, 'name' | 'rows' | 'columns' | 'stored'>;

function requireRows({ name, rows }: Identity, firstRow: number, rowCount: number): void {
  if (firstRow >= 0 && rowCount >= 0 && firstRow + rowCount <= rows) return;
  throw new RangeError(`${name} has ${rows} rows, so rows ${firstRow} to ${firstRow + rowCount - 1} cannot be read.`);
}

/** A weight whose rows stay in their stored type. */
function packedWeight(identity: Identity, packedType: string, read: Weight['readPacked']): Weight {
  const { name, rows, columns, stored } = identity;
  const readPacked: Weight['readPacked'] = async (firstRow, rowCount, into) => {
    requireRows(identity, firstRow, rowCount);
    return read(firstRow, rowCount, into);
  };
  const readRows: Weight['readRows'] = async (firstRow, rowCount) =>
    decodeRows(packedType, await readPacked(firstRow, rowCount), rowCount, columns);
  return { name, rows, columns, stored, packedType, readPacked, readRows };
}

/** Each row is padded to whole blocks. */
function decodeRows(dtype: string, bytes: Uint8Array, rows: number, columns: number): Float32Array {
  const { blockValues = 1 } = storageType(dtype) ?? {};
  const padded = Math.ceil(columns / blockValues) * blockValues;
  const values = decodeValues(dtype, bytes, rows * padded);
  if (padded === columns) return values;
  for (let row = 1; row < rows; row++) values.copyWithin(row * columns, row * padded, row * padded + columns);
  return values.slice(0, rows * columns);
}

/** A weight that can be made only whole. It is kept for the next slab's read, but not against the garbage collector. */
function computedWeight(identity: Identity, compute: () => Promise<Float32Array>): Weight {
  const { name, rows, columns, stored } = identity;
  let kept: WeakRef<Float32Array> | undefined;
  const readRows: Weight['readRows'] = async (firstRow, rowCount) => {
    requireRows(identity, firstRow, rowCount);
    const values = kept?.deref() ?? (await compute());
    kept = new WeakRef(values);
    return rowCount === rows ? values : values.subarray(firstRow * columns, (firstRow + rowCount) * columns);
  };
  const readPacked: Weight['readPacked'] = async (firstRow, rowCount) => {
    const values = await readRows(firstRow, rowCount);
    return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
  };
  return { name, rows, columns, stored, packedType: 'F32', readPacked, readRows };
}

/** The tensor in the shape that its file gives it, with all axes but the last as rows. */
export function storedWeight(name: string, stored: StoredTensor): Weight {
  const { dtype, shape, bytes } = stored;
  const columns = shape.at(-1) ?? 1;
  const rows = shape.slice(0, -1).reduce((count, size) => count * size, 1);
  if (stored.layout === 'col')
    return transposed({ ...storedWeight(name, { ...stored, shape: [columns, rows], layout: 'row' }), stored });

  const identity = { name, rows, columns, stored };
  const stride = rowBytes(dtype, columns);
  if (stride * rows === bytes.size)
    return packedWeight(identity, dtype, (firstRow, rowCount, into) =>
      bytes.read(firstRow * stride, rowCount * stride, into),
    );
  // The blocks run on across the ends of rows.
  return computedWeight(identity, async () => decodeValues(dtype, await bytes.read(0, bytes.size), rows * columns));
}

export function transposed(weight: Weight): Weight {
  return transposedPart(weight, 0, weight.columns);
}

/** `count` columns from `first` on, as rows. */
export function transposedPart(weight: Weight, first: number, count: number): Weight {
  const { rows, columns } = weight;
  /** Square tiles keep both the reads and the writes in the CPU's cache. */
  const tile = 32;
  return computedWeight({ ...weight, rows: count, columns: rows }, async () => {
    const values = await readWhole(weight);
    const result = new Float32Array(count * rows);
    for (let firstRow = 0; firstRow < rows; firstRow += tile) {
      const lastRow = Math.min(rows, firstRow + tile);
      for (let column = 0; column < count; column++) {
        for (let row = firstRow; row < lastRow; row++)
          result[column * rows + row] = values[row * columns + first + column];
      }
    }
    return result;
  });
}

export function rowRange(weight: Weight, first: number, count: number): Weight {
  return packedWeight({ ...weight, rows: count }, weight.packedType, (firstRow, rowCount, into) =>
    weight.readPacked(first + firstRow, rowCount, into),
  );
}

/** A vector of `size` values, each computed from the stored vector. */
export function mappedVector(
  weight: Weight,
  size: number,
  value: (stored: Float32Array, index: number) => number,
): Weight {
  return computedWeight({ ...weight, columns: size }, async () => {
    const stored = await readWhole(weight);
    return new Float32Array(size).map((_, index) => value(stored, index));
  });
}

/** Where llama.cpp's Llama keeps Hugging Face's position `index`: each head's two halves are interleaved. */
export function pairedIndex(index: number, headDim: number): number {
  const inHead = index % headDim;
  const half = headDim / 2;
  return index - inHead + (inHead < half ? 2 * inHead : 2 * (inHead - half) + 1);
}

/** Rows in Hugging Face order, from rows in adjacent-pair order. They move whole, so they stay packed. */
export function unpairedRows(weight: Weight, headDim: number): Weight {
  const stride = rowBytes(weight.packedType, weight.columns);
  return packedWeight(weight, weight.packedType, async (firstRow, rowCount) => {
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
