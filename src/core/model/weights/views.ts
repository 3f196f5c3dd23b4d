import type { StoredTensor } from '../../formats/artifact.ts';
import { decodeValues, requireStorageType, rowBytes } from '../../formats/dtypes.ts';
import { valueCount } from '../../formats/shape.ts';
import { readWhole, type Weight } from '../weight.ts';
import { withAdapterView, withPackedRows, withValues, withWholeValues } from './derived-weight.ts';

/** The tensor in the shape that its file gives it, with all axes but the last as rows. */
export function storedWeight(name: string, stored: StoredTensor): Weight {
  return withAdapterView(stored, (tensor) => asRows(name, tensor));
}

function asRows(name: string, stored: StoredTensor): Weight {
  const { shape, bytes } = stored;
  const dtype = stored.packing ? 'F32' : stored.dtype;
  const columns = shape.at(-1) ?? 1;
  const rows = valueCount(shape.slice(0, -1));
  if (stored.layout === 'col') {
    const transpose = storedWeight(name, { ...stored, shape: [columns, rows], layout: 'row' });
    return transposedPart({ ...transpose, stored }, rows, (row) => row);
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

/** `count` rows, of which row i is the column `source(i)`. */
export function transposedPart(weight: Weight, count: number, source: (row: number) => number): Weight {
  const { rows, columns } = weight;
  // A band of rows at a time keeps both the reads and the writes in the CPU's cache.
  const bandRows = 32;
  return withWholeValues({ ...weight, rows: count, columns: rows }, async () => {
    const values = await readWhole(weight);
    const result = new Float32Array(count * rows);
    for (let firstRow = 0; firstRow < rows; firstRow += bandRows) {
      const endRow = Math.min(rows, firstRow + bandRows);
      for (let column = 0; column < count; column++) {
        const from = source(column);
        for (let row = firstRow; row < endRow; row++) result[column * rows + row] = values[row * columns + from];
      }
    }
    return result;
  });
}

/** The rows are `count` matrices, one above another. Each is transposed. */
export function transposedBlocks(weight: Weight, count: number): Weight {
  const height = weight.rows / count;
  return withWholeValues({ ...weight, rows: count * weight.columns, columns: height }, async () => {
    const result = new Float32Array(weight.rows * weight.columns);
    for (let block = 0; block < count; block++) {
      const transposed = transposedPart(rowRange(weight, block * height, height), weight.columns, (row) => row);
      result.set(await readWhole(transposed), block * height * weight.columns);
    }
    return result;
  });
}

/** Column i is the column `source(i)`. They move in runs of `run`, and stay packed where those are whole blocks. */
export function pickedColumns(weight: Weight, run: number, source: (column: number) => number): Weight {
  const { columns, packedType } = weight;
  const runs = columns / run;
  function moved<Items extends Uint8Array | Float32Array>(items: Items, runLength: number): Items {
    const result = items.slice() as Items;
    for (let at = 0; at < items.length / runLength; at++) {
      const from = at - (at % runs) + source((at % runs) * run) / run;
      result.set(items.subarray(from * runLength, (from + 1) * runLength), at * runLength);
    }
    return result;
  }
  if (run % requireStorageType(packedType).blockValues !== 0) {
    return withValues(weight, async (firstRow, rowCount) => moved(await weight.readRows(firstRow, rowCount), run));
  }
  return withPackedRows(weight, packedType, async (firstRow, rowCount) =>
    // A Buffer's slice would be no copy.
    moved(new Uint8Array(await weight.readPacked(firstRow, rowCount)), rowBytes(packedType, run)),
  );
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

/** `count` rows, of which row i is the row `source(i)`. They move whole, so they stay packed. */
export function pickedRows(weight: Weight, count: number, source: (row: number) => number): Weight {
  const stride = rowBytes(weight.packedType, weight.columns);
  return withPackedRows({ ...weight, rows: count }, weight.packedType, async (firstRow, rowCount, into) => {
    const sources = Array.from({ length: rowCount }, (_, row) => source(firstRow + row));
    if (sources.every((from, row) => from === sources[0] + row)) {
      return weight.readPacked(sources[0] ?? 0, rowCount, into);
    }
    const first = sources.reduce((least, from) => Math.min(least, from));
    const last = sources.reduce((most, from) => Math.max(most, from));
    const band = await weight.readPacked(first, last + 1 - first);
    const result = into ?? new Uint8Array(rowCount * stride);
    sources.forEach((from, row) =>
      result.set(band.subarray((from - first) * stride, (from - first + 1) * stride), row * stride),
    );
    return result;
  });
}
