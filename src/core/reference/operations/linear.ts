import { readWhole, type Weight } from '../../model/weight.ts';
import { matmul } from '../matmul.ts';
import type { CpuOperation } from '../operation.ts';
import { add } from './sum.ts';

export const linear: CpuOperation<'linear'> = {
  roundings: 1,
  cost: ({ weights: [matrix] }, rows) => productCost(matrix, rows),
  run: ({ weights }, [input]) => project(input, weights),
};

export async function project(input: Float32Array, [matrix, bias]: Weight[]): Promise<Float32Array> {
  const product = await matmul(input, matrix);
  return bias ? add(product, await readWhole(bias)) : product;
}

/** Reading and decoding a matrix costs about as much as 16 more rows. */
export function productCost(matrix: Weight, rows: number): number {
  return (rows + 16) * matrix.rows * matrix.columns;
}
