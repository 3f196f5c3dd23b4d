// The model's arithmetic, as plain as a textbook. Tensors are row-major, and sums are kept in doubles.
import { randomSign } from '../compute/random.ts';
import { F16_MAX } from '../compute/floats.ts';
import { ropeAmplitude, ropeFrequencies } from '../model/rope.ts';
import type { Activation, AttentionSpec, NormSpec, Positions, RopeSpec } from '../model/spec.ts';

export interface Heads {
  numHeads: number;
  numKvHeads: number;
  headDim: number;
}

export function positionOf(token: number, positions: Positions): number {
  return token * positions.stride + positions.offset;
}

/** Normalizes each run of `weight.length` values: a token's row, or one head of it. */
export function normalize(
  input: Float32Array,
  norm: NormSpec,
  weight: Float32Array,
  bias: Float32Array | null,
): Float32Array {
  const width = weight.length;
  const output = new Float32Array(input.length);
  for (let start = 0; start < input.length; start += width) {
    let mean = 0;
    if (norm.kind === 'layer') {
      for (let dim = 0; dim < width; dim++) mean += input[start + dim] / width;
    }
    let squares = 0;
    for (let dim = 0; dim < width; dim++) squares += (input[start + dim] - mean) * (input[start + dim] - mean);
    if (norm.squaresInF16 && overflows(input.subarray(start, start + width), mean, squares, norm)) squares = Infinity;
    const scale = 1 / Math.sqrt(squares / width + norm.epsilon);
    for (let dim = 0; dim < width; dim++) {
      const normalized = (input[start + dim] - mean) * scale;
      output[start + dim] = normalized * (weight[dim] + norm.weightOffset) + (bias ? bias[dim] : 0);
    }
  }
  return output;
}

function overflows(row: Float32Array, mean: number, sum: number, { squaresInF16 }: NormSpec): boolean {
  return squaresInF16 === 'sum' ? sum > F16_MAX : row.some((value) => (value - mean) ** 2 > F16_MAX);
}

/** `input` is [tokens, heads * headDim], and its first row belongs to token `firstToken`. */
export function rotate(
  input: Float32Array,
  rope: RopeSpec,
  heads: number,
  headDim: number,
  firstToken: number,
): Float32Array {
  const output = input.slice();
  const frequencies = ropeFrequencies(rope);
  const amplitude = ropeAmplitude(rope.scaling);
  const [pairStride, partnerOffset] = rope.pairing === 'half' ? [1, frequencies.length] : [2, 1];
  const width = heads * headDim;
  for (let row = 0; row < input.length / width; row++) {
    const position = positionOf(firstToken + row, rope.positions);
    for (let pair = 0; pair < frequencies.length; pair++) {
      const cos = amplitude * Math.cos(position * frequencies[pair]);
      const sin = amplitude * Math.sin(position * frequencies[pair]);
      for (let head = 0; head < heads; head++) {
        const first = row * width + head * headDim + pair * pairStride;
        const second = first + partnerOffset;
        output[first] = input[first] * cos - input[second] * sin;
        output[second] = input[second] * cos + input[first] * sin;
      }
    }
  }
  return output;
}

export function kvHeadOf(head: number, heads: Heads, mapping: AttentionSpec['kvMapping']): number {
  if (mapping === 'first') return 0;
  if (mapping === 'remainder') return head % heads.numKvHeads;
  return Math.floor(head / (heads.numHeads / heads.numKvHeads));
}

export interface AttentionInputs {
  /** [queries, numHeads * headDim]: the last tokens of the sequence. */
  q: Float32Array;
  /** Both [tokens, numKvHeads * headDim], from token 0. */
  k: Float32Array;
  v: Float32Array;
  /** Tokens from this one on came one at a time, so none of them had a later key to see. Default: none did. */
  firstDecoded?: number;
  disturb?: Disturbance;
}

/** Moves each score and each probability up or down by `share` of itself, to stand for a runtime's rounding. */
export interface Disturbance {
  share: number;
  seed: number;
}

/** The first key that `token` sees in a sequence of `tokens`, and the one after its last. */
export function visibleKeys(
  token: number,
  tokens: number,
  attention: AttentionSpec,
  firstDecoded = tokens,
): [firstKey: number, endKey: number] {
  const cached = Math.max(Math.min(firstDecoded, tokens), token + 1);
  const endKey = attention.causal ? Math.min(cached, token + attention.lookahead + 1) : cached;
  const firstKey = Math.max(attention.firstKey, attention.window === null ? 0 : token - attention.window + 1);
  return [firstKey, endKey];
}

/** Gives [queries, numHeads * headDim]. */
export function attend(inputs: AttentionInputs, attention: AttentionSpec, heads: Heads): Float32Array {
  const { q, k, v, disturb } = inputs;
  const { numHeads, numKvHeads, headDim } = heads;
  const kvWidth = numKvHeads * headDim;
  const tokens = k.length / kvWidth;
  const queries = q.length / (numHeads * headDim);
  const output = new Float32Array(q.length);
  const scores = new Float64Array(tokens);
  const mixed = new Float64Array(headDim);
  const disturbed = (value: number, draw: number): number =>
    disturb ? value * (1 + randomSign(disturb.seed, draw) * disturb.share) : value;

  for (let query = 0; query < queries; query++) {
    const [firstKey, endKey] = visibleKeys(tokens - queries + query, tokens, attention, inputs.firstDecoded);
    for (let head = 0; head < numHeads; head++) {
      const queryStart = (query * numHeads + head) * headDim;
      const kvOffset = kvHeadOf(head, heads, attention.kvMapping) * headDim;
      const firstDraw = 2 * tokens * (query * numHeads + head);
      let highest = -Infinity;
      for (let key = firstKey; key < endKey; key++) {
        const keyStart = key * kvWidth + kvOffset;
        let product = 0;
        for (let dim = 0; dim < headDim; dim++) product += q[queryStart + dim] * k[keyStart + dim];
        const score = softcap(product * attention.scale, attention.softcap);
        scores[key] = disturbed(score, firstDraw + key);
        highest = Math.max(highest, scores[key]);
      }

      let total = 0;
      for (let key = firstKey; key < endKey; key++) {
        scores[key] = Math.exp(scores[key] - highest);
        total += scores[key];
      }

      mixed.fill(0);
      for (let key = firstKey; key < endKey; key++) {
        const probability = disturbed(scores[key] / total, firstDraw + tokens + key);
        const valueStart = key * kvWidth + kvOffset;
        for (let dim = 0; dim < headDim; dim++) mixed[dim] += probability * v[valueStart + dim];
      }
      output.set(mixed, queryStart);
    }
  }
  return output;
}

export function softcap(value: number, cap: number | null): number {
  return cap === null ? value : cap * Math.tanh(value / cap);
}

const ACTIVATION_FUNCTIONS: Record<Activation, (x: number) => number> = {
  silu: (x) => x / (1 + Math.exp(-x)),
  gelu: (x) => 0.5 * x * (1 + erf(x / Math.SQRT2)),
  // x * sigmoid(2u) equals the usual 0.5 x (1 + tanh(u)).
  gelu_tanh: (x) => x / (1 + Math.exp(-2 * Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x))),
  quick_gelu: (x) => x / (1 + Math.exp(-1.702 * x)),
  relu: (x) => Math.max(x, 0),
  relu2: (x) => Math.max(x, 0) ** 2,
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

/** `addend` is as long as `input`, or one row that is added to each of its rows. */
export function add(input: Float32Array, addend: Float32Array): Float32Array {
  const output = new Float32Array(input.length);
  for (let start = 0; start < input.length; start += addend.length) {
    for (let index = 0; index < addend.length; index++) output[start + index] = input[start + index] + addend[index];
  }
  return output;
}
