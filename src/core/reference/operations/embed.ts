import { positionOf } from '../../model/rope.ts';
import { lookUpRow } from '../../model/weight.ts';
import type { CpuOperation } from '../operation.ts';
import { add } from './sum.ts';

export const embed: CpuOperation<'embed'> = {
  roundings: 2,
  async run({ width, settings: { scale, positions }, weights: [table, positionTable] }, _, { tokens, firstToken }) {
    const output = new Float32Array(tokens.length * width);
    for (const [row, token] of tokens.entries()) {
      let values: Float32Array = (await lookUpRow(table, token)).map((value) => value * scale);
      if (positions) {
        const position = Math.round(positionOf(firstToken + row, positions));
        const tableRow = Math.min(Math.max(position, 0), positionTable.rows - 1);
        values = add(values, await lookUpRow(positionTable, tableRow));
      }
      output.set(values, row * width);
    }
    return output;
  },
};
