import { readWhole } from '../../model/weight.ts';
import { LOOP_STEP, type CpuOperation } from '../operation.ts';
import { kvHeadOf } from './plain-attention.ts';

/** Added to the squared length of each query and key. */
const EPSILON = 1e-6;

/** It remembers its states, [valueHeads, keyDim, valueDim]. */
export const deltaRule: CpuOperation<'delta_rule'> = {
  roundings: 1,
  // Q and K as they are brought to unit length, and the strength's sigmoid.
  inputRoundings: 3,
  cost: ({ width, settings }, rows) => 2 * LOOP_STEP * rows * width * settings.keyDim,
  async run({ name, width, settings, weights: [rates, biasWeight] }, [qkv, decays, strengths], { memory }) {
    const { keyHeads, valueHeads, keyDim, valueDim, kvMapping } = settings;
    const [logRates, bias] = [await readWhole(rates), biasWeight && (await readWhole(biasWeight))];
    const states = memory?.get(name) ?? new Float32Array(width * keyDim);
    memory?.set(name, states);
    const keyWidth = keyHeads * keyDim;
    const rowCount = decays.length / valueHeads;
    const output = new Float32Array(rowCount * width);

    for (let head = 0; head < valueHeads; head++) {
      const state = states.subarray(head * keyDim * valueDim, (head + 1) * keyDim * valueDim);
      const keyStart = keyDim * kvHeadOf(head, { numHeads: valueHeads, numKvHeads: keyHeads }, kvMapping);
      for (let row = 0; row < rowCount; row++) {
        const values = qkv.subarray(row * (2 * keyWidth + width));
        const at = row * valueHeads + head;
        const read = step(state, {
          query: unit(values.subarray(keyStart, keyStart + keyDim)),
          key: unit(values.subarray(keyWidth + keyStart, keyWidth + keyStart + keyDim)),
          value: values.subarray(2 * keyWidth + head * valueDim, 2 * keyWidth + (head + 1) * valueDim),
          kept: Math.exp(-Math.exp(logRates[head]) * softplus(decays[at] + (bias ? bias[head] : 0))),
          strength: 1 / (1 + Math.exp(-strengths[at])),
        });
        output.set(
          read.map((sum) => sum / Math.sqrt(keyDim)),
          at * valueDim,
        );
      }
    }
    return output;
  },
};

interface Token {
  query: Float32Array;
  key: Float32Array;
  value: Float32Array;
  /** The share of the state that does not decay. */
  kept: number;
  strength: number;
}

/** Writes one token into a head's state, and gives what its query then reads there. */
function step(state: Float32Array, { query, key, value, kept, strength }: Token): Float64Array {
  const size = value.length;
  const recalled = new Float64Array(size);
  for (let row = 0; row < key.length; row++) {
    for (let dim = 0; dim < size; dim++) recalled[dim] += key[row] * state[row * size + dim];
  }
  const correction = recalled.map((sum, dim) => (value[dim] - kept * sum) * strength);
  const read = new Float64Array(size);
  for (let row = 0; row < key.length; row++) {
    for (let dim = 0; dim < size; dim++) {
      const updated = kept * state[row * size + dim] + key[row] * correction[dim];
      state[row * size + dim] = updated;
      read[dim] += query[row] * updated;
    }
  }
  return read;
}

function unit(vector: Float32Array): Float32Array {
  const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, EPSILON));
  return vector.map((value) => value / length);
}

function softplus(value: number): number {
  return Math.max(value, 0) + Math.log1p(Math.exp(-Math.abs(value)));
}
