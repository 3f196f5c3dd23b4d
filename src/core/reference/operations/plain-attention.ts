// Attention as plain as a textbook, with sums kept in doubles.
import { randomSign } from '../../compute/random.ts';
import type { AttentionSpec, Heads } from '../../model/graph/settings.ts';
import type { Disturbance } from '../operation.ts';
import { capped } from './softcap.ts';

export function kvHeadOf(head: number, heads: Omit<Heads, 'headDim'>, mapping: AttentionSpec['kvMapping']): number {
  if (mapping === 'first') return 0;
  if (mapping === 'remainder') return head % heads.numKvHeads;
  return Math.floor(head / (heads.numHeads / heads.numKvHeads));
}

export interface AttentionInputs {
  /** [queries, numHeads * headDim]: the last tokens of the sequence. */
  q: Float32Array;
  /** Both [tokens, numKvHeads * headDim], from token 0. The values' heads may be of another size. */
  k: Float32Array;
  v: Float32Array;
  /** [numHeads] */
  sinks?: Float32Array;
  /** Tokens from this one on came one at a time, so none of them had a later key to see. Default: none did. */
  firstDecoded?: number;
  disturb?: Disturbance;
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

/** Gives [queries, numHeads * the size of a value's head]. */
export function attend(inputs: AttentionInputs, attention: AttentionSpec, heads: Heads): Float32Array {
  const { q, k, v, sinks, disturb } = inputs;
  const { numHeads, numKvHeads, headDim } = heads;
  const kvWidth = numKvHeads * headDim;
  const tokens = k.length / kvWidth;
  const queries = q.length / (numHeads * headDim);
  const valueDim = v.length / (tokens * numKvHeads);
  const output = new Float32Array(queries * numHeads * valueDim);
  const scores = new Float64Array(tokens);
  const mixed = new Float64Array(valueDim);
  const disturbed = (value: number, draw: number): number =>
    disturb ? value * (1 + randomSign(disturb.seed, draw) * disturb.share) : value;

  for (let query = 0; query < queries; query++) {
    const [firstKey, endKey] = visibleKeys(tokens - queries + query, tokens, attention, inputs.firstDecoded);
    for (let head = 0; head < numHeads; head++) {
      const queryStart = (query * numHeads + head) * headDim;
      const kvHead = kvHeadOf(head, heads, attention.kvMapping);
      const firstDraw = 2 * tokens * (query * numHeads + head);
      let highest = sinks ? sinks[head] : -Infinity;
      for (let key = firstKey; key < endKey; key++) {
        const keyStart = key * kvWidth + kvHead * headDim;
        let product = 0;
        for (let dim = 0; dim < headDim; dim++) product += q[queryStart + dim] * k[keyStart + dim];
        const score = capped(product * attention.scale, attention.softcap);
        scores[key] = disturbed(score, firstDraw + key);
        highest = Math.max(highest, scores[key]);
      }

      let total = sinks ? Math.exp(sinks[head] - highest) : 0;
      for (let key = firstKey; key < endKey; key++) {
        scores[key] = Math.exp(scores[key] - highest);
        total += scores[key];
      }

      mixed.fill(0);
      for (let key = firstKey; key < endKey; key++) {
        const probability = disturbed(scores[key] / total, firstDraw + tokens + key);
        const valueStart = (key * numKvHeads + kvHead) * valueDim;
        for (let dim = 0; dim < valueDim; dim++) mixed[dim] += probability * v[valueStart + dim];
      }
      output.set(mixed, (query * numHeads + head) * valueDim);
    }
  }
  return output;
}
