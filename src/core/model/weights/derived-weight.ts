import type { StoredTensor } from '../../formats/artifact.ts';
import { decodeValues, requireStorageType } from '../../formats/dtypes.ts';
import { packValues } from '../../formats/scan-values.ts';
import type { Weight } from '../weight.ts';

type Identity = Pick<Weight, 'name' | 'rows' | 'columns' | 'stored'>;

/** A weight with the name, shape and origin of `base`, and other values. */
export function withValues({ name, rows, columns, stored }: Identity, readRows: Weight['readRows']): Weight {
  const readPacked: Weight['readPacked'] = async (firstRow, rowCount) =>
    packValues(await readRows(firstRow, rowCount)).bytes;
  return { name, rows, columns, stored, packedType: 'F32', readPacked, readRows };
}

/** The same, for `weight + factor * other`. */
export function withSum(weight: Weight, other: Weight, factor: number): Weight {
  return withValues(weight, async (firstRow, rowCount) => {
    const [own, added] = await Promise.all([weight, other].map((one) => one.readRows(firstRow, rowCount)));
    const sums = new Float32Array(own.length);
    for (let index = 0; index < sums.length; index++) sums[index] = own[index] + factor * added[index];
    return sums;
  });
}

/** `view` of a tensor, with the same view of what any adapter has added to it. */
export function withAdapterView(stored: StoredTensor, view: (tensor: StoredTensor) => Weight): Weight {
  if (stored.packing) return { ...view(stored), viewOf: view };
  if (!stored.adapter) return view(stored);
  const { change, lora } = stored.adapter;
  return { ...view(stored), adapter: { change: view(change), lora } };
}

/** As `withValues`, for values that can be made only whole. */
export function withWholeValues(base: Identity, compute: () => Promise<Float32Array>): Weight {
  const { rows, columns } = base;
  const whole = keptWeakly(compute);
  return withValues(base, async (firstRow, rowCount) => {
    requireRows(base, firstRow, rowCount);
    const values = await whole();
    return rowCount === rows ? values : values.subarray(firstRow * columns, (firstRow + rowCount) * columns);
  });
}

/** The same, for rows that stay packed. */
export function withPackedRows(base: Identity, packedType: string, read: Weight['readPacked']): Weight {
  const { name, rows, columns, stored } = base;
  const readPacked: Weight['readPacked'] = async (firstRow, rowCount, into) => {
    requireRows(base, firstRow, rowCount);
    return read(firstRow, rowCount, into);
  };
  const readRows: Weight['readRows'] = async (firstRow, rowCount) =>
    decodeRows(packedType, await readPacked(firstRow, rowCount), rowCount, columns);
  return { name, rows, columns, stored, packedType, readPacked, readRows };
}

/** Rows are asked for a slab at a time, so a whole matrix is kept for the next, but not against the garbage collector. */
export function keptWeakly(compute: () => Promise<Float32Array>): () => Promise<Float32Array> {
  let kept: WeakRef<Float32Array> | undefined;
  // Readers that come at once wait for the same computation.
  let pending: Promise<Float32Array> | null = null;
  return async () => {
    const values = kept?.deref() ?? (await (pending ??= compute().finally(() => (pending = null))));
    kept = new WeakRef(values);
    return values;
  };
}

function requireRows({ name, rows }: Identity, firstRow: number, rowCount: number): void {
  if (firstRow >= 0 && rowCount >= 0 && firstRow + rowCount <= rows) return;
  throw new RangeError(`${name} has ${rows} rows, so rows ${firstRow} to ${firstRow + rowCount - 1} cannot be read.`);
}

/** Each row is padded to whole blocks. */
function decodeRows(dtype: string, bytes: Uint8Array, rows: number, columns: number): Float32Array {
  const { blockValues } = requireStorageType(dtype);
  const padded = Math.ceil(columns / blockValues) * blockValues;
  const values = decodeValues(dtype, bytes, rows * padded);
  if (padded === columns) return values;
  for (let row = 1; row < rows; row++) values.copyWithin(row * columns, row * padded, row * padded + columns);
  return values.slice(0, rows * columns);
}
