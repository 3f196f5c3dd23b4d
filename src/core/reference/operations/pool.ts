import type { PoolSpec } from '../../model/graph/settings.ts';
import type { CpuOperation } from '../operation.ts';

const total = (column: number[]): number => column.reduce((sum, value) => sum + value);

const POOLS: Record<PoolSpec['mode'], (column: number[]) => number> = {
  mean: (column) => total(column) / column.length,
  cls: (column) => column[0],
  last: (column) => column[column.length - 1],
  max: (column) => column.reduce((most, value) => Math.max(most, value)),
  sum: total,
};

export const pool: CpuOperation<'pool'> = {
  roundings: 2,
  run({ width, settings }, [input]) {
    const columnAt = (dim: number): number[] =>
      Array.from({ length: input.length / width }, (_, row) => input[row * width + dim]);
    const vector = Array.from({ length: width }, (_, dim) => POOLS[settings.mode](columnAt(dim)));
    return input.map((_, index) => vector[index % width]);
  },
};
