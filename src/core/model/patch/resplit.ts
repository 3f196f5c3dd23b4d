// Two weights that share a fused tensor, as a runtime finds them if it cuts that tensor up in another way.
import { readWhole, type Weight } from '../weight.ts';
import { withWholeValues } from '../weights/derived-weight.ts';
import { badPatch } from './bad-patch.ts';
import type { WeightTransform } from './schema.ts';

type Split = NonNullable<WeightTransform['resplit']>;

/** The same split gives the same object, so that a replay that has met it need not compute it again. */
const known = new WeakMap<Weight, Map<string, { partner: Weight; result: Weight }>>();

export function resplit(weight: Weight, partner: Weight, split: Split): Weight {
  const splits = known.get(weight) ?? new Map<string, { partner: Weight; result: Weight }>();
  const key = JSON.stringify(split);
  const earlier = splits.get(key);
  const result = earlier?.partner === partner ? earlier.result : splitAnew(weight, partner, split);
  known.set(weight, splits.set(key, { partner, result }));
  return result;
}

function splitAnew(weight: Weight, partner: Weight, { half, stored, as }: Split): Weight {
  // A bias is one row, with a value for each of its matrix's rows.
  const [outputs, size] = weight.rows === 1 ? [weight.columns, 1] : [weight.rows, weight.columns];
  if (outputs % stored !== 0 || outputs % as !== 0) {
    throw badPatch(`the ${outputs} outputs of ${weight.name} do not come in runs of both ${stored} and ${as}.`);
  }
  const pair = half === 'first' ? [weight, partner] : [partner, weight];
  return withWholeValues(weight, async () => {
    const halves = await Promise.all(pair.map(readWhole));
    const values = new Float32Array(outputs * size);
    for (let output = 0; output < outputs; output++) {
      const inFused = (2 * Math.floor(output / as) + (half === 'first' ? 0 : 1)) * as + (output % as);
      const run = Math.floor(inFused / stored);
      const source = Math.floor(run / 2) * stored + (inFused % stored);
      values.set(halves[run % 2].subarray(source * size, (source + 1) * size), output * size);
    }
    return values;
  });
}
