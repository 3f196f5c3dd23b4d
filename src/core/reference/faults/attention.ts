// Mistakes in attention that no setting of a correct kernel gives.
import { F16_MAX } from '../../compute/floats.ts';
import type { CacheFault, StageFaults } from '../../model/graph/faults.ts';
import type { AttentionSpec, Heads, RopeSpec } from '../../model/graph/settings.ts';
import { attendFast } from '../operations/fast-attention.ts';
import { kvHeadOf, visibleKeys, type AttentionInputs } from '../operations/plain-attention.ts';
import { rotate } from '../operations/rope.ts';

/** `keyRope` is what the keys were turned by. */
export function attendWithFaults(
  inputs: AttentionInputs,
  attention: AttentionSpec & Heads,
  { cache, scoresInF16 }: StageFaults,
  keyRope: RopeSpec | null,
): Float32Array {
  const output = cache
    ? attendOverCache(inputs, attention, cache, attention, keyRope)
    : attendFast(inputs, attention, attention);
  if (scoresInF16) spoilOverflowing(output, inputs, attention, scoresInF16 === 'all');
  return output;
}

/** Each query attends to its own copy of what the cache shows it. */
function attendOverCache(
  inputs: AttentionInputs,
  attention: AttentionSpec,
  fault: CacheFault,
  heads: Heads,
  keyRope: RopeSpec | null,
): Float32Array {
  const { q, k, v } = inputs;
  const [width, kvWidth] = [heads.numHeads * heads.headDim, heads.numKvHeads * heads.headDim];
  const [queries, tokens] = [q.length / width, k.length / kvWidth];
  const unrotated = fault.unrotated && keyRope ? unrotate(k, keyRope, heads) : k;
  const isIn = (slot: number, range: [number, number] | undefined): boolean =>
    !!range && slot >= range[0] && slot < range[1];
  const outputWidth = (heads.numHeads * v.length) / (tokens * heads.numKvHeads);
  const output = new Float32Array(queries * outputWidth);

  for (let query = 0; query < queries; query++) {
    const token = tokens - queries + query;
    const [firstKey, endKey] = visibleKeys(token, tokens, attention, inputs.firstDecoded);
    const visible = Array.from({ length: Math.max(0, endKey - firstKey) }, (_, index) => firstKey + index);
    const slots = visible.filter((slot) => slot === token || !isIn(slot, fault.hidden));
    const emptySlots = Math.max(fault.extraSlots ?? 0, (fault.readsUpTo ?? 0) - endKey);
    const [keys, values] = [k, v].map(
      ({ length }) => new Float32Array(((slots.length + emptySlots) * length) / tokens),
    );
    const copyRow = (from: Float32Array, row: number, to: Float32Array, index: number): void => {
      const size = from.length / tokens;
      to.set(from.subarray(row * size, (row + 1) * size), index * size);
    };
    slots.forEach((slot, index) => {
      if (slot === token ? fault.ownSlotEmpty : isIn(slot, fault.zeroed)) return;
      const isFresh = slot === token && fault.unrotated === 'earlier';
      copyRow(isFresh ? k : unrotated, slot, keys, index);
      copyRow(v, Math.max(0, slot - (fault.valueLag ?? 0)), values, index);
    });
    if (keys.length === 0) continue;
    const one = {
      ...inputs,
      q: q.subarray(query * width, (query + 1) * width),
      k: keys,
      v: values,
      firstDecoded: undefined,
    };
    output.set(attendFast(one, { ...attention, causal: false, window: null, firstKey: 0 }, heads), query * outputWidth);
  }
  return output;
}

function unrotate(keys: Float32Array, rope: RopeSpec, heads: Heads): Float32Array {
  const positions = { stride: -rope.positions.stride, offset: -rope.positions.offset };
  const scaling =
    'attentionFactor' in rope.scaling
      ? { ...rope.scaling, attentionFactor: 1 / rope.scaling.attentionFactor }
      : rope.scaling;
  return rotate(keys, { ...rope, positions, scaling }, heads.numKvHeads, heads.headDim, 0);
}

/** A head with an infinite score gives NaN throughout. */
function spoilOverflowing(
  output: Float32Array,
  inputs: AttentionInputs,
  attention: AttentionSpec & Heads,
  withMasked: boolean,
): void {
  const { q, k, firstDecoded } = inputs;
  const { numHeads, numKvHeads, headDim } = attention;
  const [queries, tokens] = [q.length / (numHeads * headDim), k.length / (numKvHeads * headDim)];
  const valueDim = output.length / (queries * numHeads);
  const unmasked = { ...attention, causal: false, window: null, firstKey: 0 };
  for (let query = 0; query < queries; query++) {
    const seen = withMasked ? unmasked : attention;
    const [firstKey, endKey] = visibleKeys(tokens - queries + query, tokens, seen, firstDecoded);
    for (let head = 0; head < numHeads; head++) {
      const start = (query * numHeads + head) * headDim;
      for (let key = firstKey; key < endKey; key++) {
        const keyStart = (key * numKvHeads + kvHeadOf(head, attention, attention.kvMapping)) * headDim;
        let product = 0;
        for (let dim = 0; dim < headDim; dim++) product += q[start + dim] * k[keyStart + dim];
        if (product > F16_MAX) {
          output.fill(NaN, (query * numHeads + head) * valueDim, (query * numHeads + head + 1) * valueDim);
        }
      }
    }
  }
}
