// The two operations that would otherwise take longer than the matrix products, in SIMD and in f32. Each hands what it
// does not cover to its plain form in operations.ts, which it is also tested against.
import { CHUNK_VALUES, chunkArea } from '../compute/simd/decode.ts';
import { JOB_KIND, runJob } from '../compute/simd/jobs.ts';
import { growingArea, simd } from '../compute/simd/module.ts';
import type { Activation, AttentionSpec } from '../model/spec.ts';
import { activate, attend, kvHeadOf, visibleKeys, type AttentionInputs, type Heads } from './operations.ts';

/** Keeps the module's memory, with its cache of weights, within what it can address. */
const MAX_ATTENTION_BYTES = 300 * 2 ** 20;
const attentionArea = growingArea();

export function attendFast(inputs: AttentionInputs, attention: AttentionSpec, heads: Heads): Float32Array {
  const { q, k, v, disturb = { share: 0, seed: 0 } } = inputs;
  const { numHeads, numKvHeads, headDim } = heads;
  const instance = simd();
  const tokens = k.length / (numKvHeads * headDim);
  const queries = q.length / (numHeads * headDim);
  const bytes = 2 * (q.byteLength + k.byteLength);
  if (headDim % 4 !== 0 || tokens > instance.kernels.MAX_KEYS.value || bytes > MAX_ATTENTION_BYTES) {
    return attend(inputs, attention, heads);
  }

  const keyRanges = new Int32Array(2 * queries);
  for (let query = 0; query < queries; query++) {
    const [firstKey, endKey] = visibleKeys(tokens - queries + query, tokens, attention, inputs.firstDecoded);
    if (firstKey < endKey) keyRanges.set([firstKey, endKey], 2 * query);
  }
  const kvHeads = Int32Array.from({ length: numHeads }, (_, head) => kvHeadOf(head, heads, attention.kvMapping));
  const { addresses, end: output } = copyAllIn([q, k, v, keyRanges, kvHeads], q.byteLength + 16 * numKvHeads * headDim);
  const factorBits = new Int32Array(Float32Array.of(attention.scale, attention.softcap ?? 0, disturb.share).buffer);
  runJob({
    kind: JOB_KIND.attention,
    arguments: [...addresses, output, queries, tokens, numHeads, numKvHeads, headDim, ...factorBits, disturb.seed],
    units: numHeads * Math.ceil(queries / instance.kernels.QUERIES_PER_UNIT.value),
    multiplications: q.length * tokens,
  });
  return instance.floats(output, q.length).slice();
}

/** Each array begins on a cache line, and `spareBytes` are free from `end` on. */
function copyAllIn(arrays: ArrayBufferView[], spareBytes: number): { addresses: number[]; end: number } {
  const roomFor = ({ byteLength }: ArrayBufferView): number => 64 * Math.ceil((byteLength + 8) / 64);
  let end = attentionArea(arrays.reduce((sum, array) => sum + roomFor(array), spareBytes));
  const addresses: number[] = [];
  for (const array of arrays) {
    addresses.push(simd().copyIn(array, end));
    end += roomFor(array);
  }
  return { addresses, end };
}

const GELU_SLOPE = 2 * Math.sqrt(2 / Math.PI);

/** The activations that are x * sigmoid(linear * x + cubic * x^3). */
const SIGMOID_GATES: Partial<Record<Activation, { linear: number; cubic: number }>> = {
  silu: { linear: 1, cubic: 0 },
  quick_gelu: { linear: 1.702, cubic: 0 },
  gelu_tanh: { linear: GELU_SLOPE, cubic: GELU_SLOPE * 0.044715 },
};

export function activateFast(
  input: Float32Array,
  activation: Activation,
  multiplier: Float32Array | null,
): Float32Array {
  const gate = SIGMOID_GATES[activation];
  if (!gate) return activate(input, activation, multiplier);
  const instance = simd();
  const area = chunkArea();
  const output = new Float32Array(input.length);
  for (let first = 0; first < input.length; first += CHUNK_VALUES) {
    const end = Math.min(first + CHUNK_VALUES, input.length);
    const values = instance.copyIn(input.subarray(first, end), area.values);
    const factors = multiplier ? instance.copyIn(multiplier.subarray(first, end), area.packed) : 0;
    instance.kernels.gateBySigmoid(values, factors, end - first, gate.linear, gate.cubic);
    output.set(instance.floats(values, end - first), first);
  }
  return output;
}
