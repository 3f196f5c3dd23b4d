import { simd } from '../../compute/simd/module.ts';
import type { ActivationSpec } from '../../model/graph/settings.ts';
import { mapInChunks, placeOperand } from '../in-chunks.ts';
import type { CpuOperation } from '../operation.ts';

type Activation = ActivationSpec['activation'];

export const activation: CpuOperation<'activation'> = {
  roundings: 2,
  run: ({ settings }, [input, multiplier]) => activateFast(input, settings.activation, multiplier ?? null),
};

const ACTIVATION_FUNCTIONS: Record<Activation, (x: number) => number> = {
  silu: (x) => x / (1 + Math.exp(-x)),
  gelu: (x) => 0.5 * x * (1 + erf(x / Math.SQRT2)),
  // x * sigmoid(2u) equals the usual 0.5 x (1 + tanh(u)).
  gelu_tanh: (x) => x / (1 + Math.exp(-2 * Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x))),
  quick_gelu: (x) => x / (1 + Math.exp(-1.702 * x)),
  relu: (x) => Math.max(x, 0),
  relu2: (x) => Math.max(x, 0) ** 2,
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  identity: (x) => x,
};

/** activation(input), times `multiplier` in a gated FFN. */
export function activate(input: Float32Array, activation: Activation, multiplier: Float32Array | null): Float32Array {
  const apply = ACTIVATION_FUNCTIONS[activation];
  const output = new Float32Array(input.length);
  for (let index = 0; index < input.length; index++) {
    output[index] = apply(input[index]) * (multiplier ? multiplier[index] : 1);
  }
  return output;
}

/** By its series of positive terms, which loses nothing to cancellation. Past 5 it is 1 to eleven digits. */
function erf(x: number): number {
  if (Math.abs(x) > 5) return Math.sign(x);
  let term = x;
  let sum = x;
  for (let n = 1; Math.abs(term) > 1e-12 * Math.abs(sum); n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const GELU_SLOPE = 2 * Math.sqrt(2 / Math.PI);

/** The activations that are x * sigmoid(linear * x + cubic * x^3). */
const SIGMOID_GATES: Partial<Record<Activation, { linear: number; cubic: number }>> = {
  silu: { linear: 1, cubic: 0 },
  quick_gelu: { linear: 1.702, cubic: 0 },
  gelu_tanh: { linear: GELU_SLOPE, cubic: GELU_SLOPE * 0.044715 },
};

/** In SIMD and in f32, for the activations that it covers. */
export function activateFast(
  input: Float32Array,
  activation: Activation,
  multiplier: Float32Array | null,
): Float32Array {
  const gate = SIGMOID_GATES[activation];
  if (!gate) return activate(input, activation, multiplier);
  return mapInChunks(input, (address, count, first) => {
    const factors = multiplier ? placeOperand(multiplier.subarray(first, first + count)) : 0;
    simd().kernels.gateBySigmoid(address, factors, count, gate.linear, gate.cubic);
  });
}
