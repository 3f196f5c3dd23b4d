import type { Weight } from '../model/weight.ts';

/** Weights are decoded this many values at a time, so no matrix is ever held whole. */
const SLAB_VALUES = 1 << 20;

/** input [tokens, weight.columns] times the transposed weight gives [tokens, weight.rows]. */
export async function matmul(input: Float32Array, weight: Weight): Promise<Float32Array> {
  const { rows, columns } = weight;
  const tokens = input.length / columns;
  const output = new Float32Array(tokens * rows);
  const slabRows = Math.max(1, Math.floor(SLAB_VALUES / columns));
  for (let firstRow = 0; firstRow < rows; firstRow += slabRows) {
    const rowCount = Math.min(slabRows, rows - firstRow);
    const slab = await weight.readRows(firstRow, rowCount);
    for (let row = 0; row < rowCount; row++) {
      for (let token = 0; token < tokens; token++) {
        let sum = 0;
        for (let column = 0; column < columns; column++) {
          sum += input[token * columns + column] * slab[row * columns + column];
        }
        output[token * rows + firstRow + row] = sum;
      }
    }
  }
  return output;
}
