import { readWhole } from '../../model/weight.ts';
import type { CpuOperation } from '../operation.ts';

export const scale: CpuOperation<'scale'> = {
  roundings: 1,
  async run({ settings: { factor }, weights: [weight] }, [input]) {
    const factors = weight ? await readWhole(weight) : [1];
    return input.map((value, index) => value * factor * factors[index % factors.length]);
  },
};
