import type { CpuOperation } from '../operation.ts';

/** A call to the other process takes about as long as this many multiply-adds. */
const CALL_COST = 3e8;

/** It keeps no state, so it runs a whole sequence at once. */
export const module: CpuOperation<'module'> = {
  roundings: 1,
  cost: ({ weights }, rows) =>
    weights.reduce((sum, weight) => sum + (rows + 16) * weight.rows * weight.columns, CALL_COST),
  run({ name, weights, settings: { runner, ...settings }, ...stage }, inputs, context) {
    const { tokens, firstToken, moduleNoise, inF16 = false, moduleType = 'f32' } = context;
    if (firstToken > 0) throw new RangeError('A module of Transformers cannot go on from an earlier pass.');
    return runner.run({
      ...settings,
      target: name,
      tokens,
      given: new Map(stage.inputs.map((input, index) => [input, inputs[index]])),
      weights,
      noise: moduleNoise,
      inF16,
      type: moduleType,
    });
  },
};
