import type { ExpertsSpec } from '../../model/graph/settings.ts';
import { matricesOfExpert } from '../../model/weight.ts';
import type { CpuOperation } from '../operation.ts';
import { activateFast } from './activation.ts';
import { productCost, project } from './linear.ts';

/** Few models choose more for a token. */
const USUAL_CHOICE = 8;
/** Starting a product takes as long as this many multiply-adds, which rules where experts are many and small. */
const PRODUCT_OVERHEAD = 4e5;

/** Only the experts that some token chose are read. */
export const experts: CpuOperation<'experts'> = {
  // The activation, the product with it, the share, and the sum.
  roundings: 4,
  cost({ settings: { count }, weights: [matrix] }, rows) {
    const uses = rows * Math.min(USUAL_CHOICE, count / 2);
    const used = Math.min(count, uses);
    return 3 * used * (PRODUCT_OVERHEAD + productCost(matrix, uses / used));
  },
  async run({ width, settings, weights }, [input, shares], context) {
    const multiply = context.project ?? project;
    const output = new Float32Array(input.length);
    for (const [expert, rows] of rowsByExpert(shares, settings.count).entries()) {
      if (rows.length === 0) continue;
      const { gate, up, down } = matricesOfExpert(weights, expert);
      const gathered = new Float32Array(rows.length * width);
      rows.forEach((row, index) => gathered.set(input.subarray(row * width, (row + 1) * width), index * width));
      const activated = activateClamped(await multiply(gathered, gate), await multiply(gathered, up), settings);
      const result = await multiply(activated, down);
      for (const [index, row] of rows.entries()) {
        const share = shares[row * settings.count + expert];
        for (let dim = 0; dim < width; dim++) output[row * width + dim] += share * result[index * width + dim];
      }
    }
    return output;
  },
};

/** `shares` is [tokens, count]. */
function rowsByExpert(shares: Float32Array, count: number): number[][] {
  const rows = Array.from({ length: count }, (): number[] => []);
  shares.forEach((share, index) => share !== 0 && rows[index % count].push(Math.floor(index / count)));
  return rows;
}

export function activateClamped(
  gate: Float32Array,
  up: Float32Array,
  { activation, limit, upOffset }: Pick<ExpertsSpec, 'activation' | 'limit' | 'upOffset'>,
): Float32Array {
  if (limit === null && upOffset === 0) return activateFast(gate, activation, up);
  const most = limit ?? Infinity;
  const multiplier = up.map((value) => Math.max(-most, Math.min(value, most)) + upOffset);
  return activateFast(
    gate.map((value) => Math.min(value, most)),
    activation,
    multiplier,
  );
}
