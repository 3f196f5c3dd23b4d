import { simd } from '../../compute/simd/module.ts';
import { rowBytes } from '../../formats/dtypes.ts';
import type { PackedRows } from '../../formats/scan-values.ts';
import type { Weight } from '../../model/weight.ts';

export interface Slab {
  firstRow: number;
  rowCount: number;
}

/** Large enough that a read's fixed cost does not show, and that both sides' are made at once, on other threads. */
const SLAB_VALUES = 1 << 21;

/** Cuts `rows` rows into runs of a bounded number of values. */
export function* slabsOf(rows: number, columns: number): Generator<Slab> {
  const slabRows = Math.max(1, Math.floor(SLAB_VALUES / columns));
  for (let firstRow = 0; firstRow < rows; firstRow += slabRows) {
    yield { firstRow, rowCount: Math.min(slabRows, rows - firstRow) };
  }
}

/** Hands `use` the same slab of each matrix. Its bytes serve again afterwards, which spares the garbage collector. */
export async function withSlabs(
  matrices: Weight[],
  { firstRow, rowCount }: Slab,
  use: (slabs: PackedRows[]) => void,
): Promise<void> {
  const loans = matrices.map(({ packedType, columns }) => simd().borrow(rowCount * rowBytes(packedType, columns)));
  const reads = matrices.map(async (matrix, index) => ({
    dtype: matrix.packedType,
    bytes: await matrix.readPacked(firstRow, rowCount, loans[index].bytes),
  }));
  try {
    use(await Promise.all(reads));
  } finally {
    await Promise.allSettled(reads);
    for (const loan of loans) loan.giveBack();
  }
}

/** The name of a weight's tensor, and which expert it is where that holds several. */
export function tensorLabel({ name, stored }: Weight): string {
  const [expert, number] = /\.experts\.(\d+)\./.exec(name) ?? [];
  return expert && !stored.name.includes(expert) ? `${stored.name} (expert ${number})` : stored.name;
}

/** [rows, columns] becomes [columns, rows]. */
export function transpose(values: Float32Array, columns: number): Float32Array {
  const rows = values.length / columns;
  const transposed = new Float32Array(values.length);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) transposed[column * rows + row] = values[row * columns + column];
  }
  return transposed;
}

/** The values at these flat indices, without ever holding the whole matrix. */
export async function gather(matrix: Weight, indices: Float64Array): Promise<Float32Array> {
  const values = new Float32Array(indices.length);
  for (const { firstRow, rowCount } of slabsOf(matrix.rows, matrix.columns)) {
    const slab = await matrix.readRows(firstRow, rowCount);
    const first = firstRow * matrix.columns;
    for (let at = 0; at < indices.length; at++) {
      const index = indices[at] - first;
      if (index >= 0 && index < slab.length) values[at] = slab[index];
    }
  }
  return values;
}
