import { JOB_KIND, runJob } from '../../compute/simd/jobs.ts';
import { growingArea, simd } from '../../compute/simd/module.ts';
import type { AttentionSpec, Heads } from '../../model/graph/settings.ts';
import { readWhole } from '../../model/weight.ts';
import { LOOP_STEP, type CpuOperation, type StageContext, type WeightedStage } from '../operation.ts';
import { attend, kvHeadOf, visibleKeys, type AttentionInputs } from './plain-attention.ts';

export const attention: CpuOperation<'attention'> = {
  roundings: 1,
  cost: ({ width }, rows) => LOOP_STEP * rows * rows * width,
  run: async (stage, inputs, context) =>
    attendFast(await attentionInputs(stage, inputs, context), stage.settings, stage.settings),
};

/** The queries, with the keys and values of the whole sequence so far. */
export async function attentionInputs(
  stage: WeightedStage<'attention'>,
  [q, ...fresh]: Float32Array[],
  { memory, firstToken, firstDecoded, disturb }: StageContext,
): Promise<AttentionInputs> {
  const rowCount = q.length / (stage.settings.numHeads * stage.settings.headDim);
  // They are kept under their own stages' names, so that layers which share them hold one copy.
  const [k, v] = fresh.map((rows, index) => {
    if (!memory) return rows;
    const name = stage.inputs[index + 1];
    const earlierLength = (firstToken * rows.length) / rowCount;
    const all = new Float32Array(earlierLength + rows.length);
    all.set(memory.get(name)?.subarray(0, earlierLength) ?? []);
    all.set(rows, earlierLength);
    memory.set(name, all);
    return all;
  });
  const [sinks] = await Promise.all(stage.weights.map(readWhole));
  return { q, k, v, sinks, firstDecoded, disturb };
}

/** Keeps the module's memory, with its cache of weights, within what it can address. */
const MAX_ATTENTION_BYTES = 300 * 2 ** 20;
const attentionArea = growingArea();

/** In SIMD and in f32. It hands what it does not cover to the plain form, which it is also tested against. */
export function attendFast(inputs: AttentionInputs, attention: AttentionSpec, heads: Heads): Float32Array {
  const { q, k, v, sinks = new Float32Array(heads.numHeads).fill(-Infinity), disturb = { share: 0, seed: 0 } } = inputs;
  const { numHeads, numKvHeads, headDim } = heads;
  const instance = simd();
  const tokens = k.length / (numKvHeads * headDim);
  const queries = q.length / (numHeads * headDim);
  const valueDim = v.length / (tokens * numKvHeads);
  const outputLength = queries * numHeads * valueDim;
  const bytes = q.byteLength + k.byteLength + v.byteLength + 4 * outputLength;
  if (
    headDim % 4 !== 0 ||
    valueDim % 4 !== 0 ||
    tokens > instance.kernels.MAX_KEYS.value ||
    bytes > MAX_ATTENTION_BYTES
  ) {
    return attend(inputs, attention, heads);
  }

  const keyRanges = new Int32Array(2 * queries);
  for (let query = 0; query < queries; query++) {
    const [firstKey, endKey] = visibleKeys(tokens - queries + query, tokens, attention, inputs.firstDecoded);
    if (firstKey < endKey) keyRanges.set([firstKey, endKey], 2 * query);
  }
  const kvHeads = Int32Array.from({ length: numHeads }, (_, head) => kvHeadOf(head, heads, attention.kvMapping));
  const { addresses, end: output } = copyAllIn(
    [q, k, v, keyRanges, kvHeads, sinks],
    4 * outputLength + 16 * numKvHeads * headDim,
  );
  const factorBits = new Int32Array(Float32Array.of(attention.scale, attention.softcap ?? 0, disturb.share).buffer);
  runJob({
    kind: JOB_KIND.attention,
    arguments: [
      ...addresses,
      output,
      queries,
      tokens,
      numHeads,
      numKvHeads,
      headDim,
      valueDim,
      ...factorBits,
      disturb.seed,
    ],
    units: numHeads * Math.ceil(queries / instance.kernels.QUERIES_PER_UNIT.value),
    multiplications: q.length * tokens,
  });
  return instance.floats(output, outputLength).slice();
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
