import { JOB_KIND, runJob } from '../../compute/simd/jobs.ts';
import { growingArea, simd } from '../../compute/simd/module.ts';
import type { AttentionSpec, Heads } from '../../model/graph/settings.ts';
import { attend, kvHeadOf, visibleKeys, type AttentionInputs } from './plain-attention.ts';

/** Of keys and values. It keeps the module's memory, with its cache of weights, within what it can address. */
const MAX_PACKED_BYTES = 384 * 2 ** 20;
/** Rows enter the module in batches of about this size, so only the keys and values take more for a longer prompt. */
const BATCH_BYTES = 2 * 2 ** 20;
/** Keys and values are packed in bands of this many. */
const BAND = 16;

const packedArea = growingArea();
const batchArea = growingArea();

const inWholeBands = (count: number): number => BAND * Math.ceil(count / BAND);

/** In SIMD and in f32. It hands what it does not cover to the plain form, which it is also tested against. */
export function attendFast(inputs: AttentionInputs, attention: AttentionSpec, heads: Heads): Float32Array {
  const { q, k, v, sinks = new Float32Array(heads.numHeads).fill(-Infinity), disturb = { share: 0, seed: 0 } } = inputs;
  const { numHeads, numKvHeads, headDim } = heads;
  const { kernels } = simd();
  const tokens = k.length / (numKvHeads * headDim);
  const queries = q.length / (numHeads * headDim);
  const valueDim = v.length / (tokens * numKvHeads);
  const { ranges, firstKey } = keyRanges(queries, tokens, attention, inputs.firstDecoded);
  const keys = inWholeBands(tokens - firstKey);
  const [keyBytes, valueBytes] = [headDim, inWholeBands(valueDim)].map((dim) => 4 * numKvHeads * keys * dim);
  const fits = Math.max(headDim, valueDim) <= kernels.MAX_HEAD_DIM.value && keyBytes + valueBytes <= MAX_PACKED_BYTES;
  if (!fits || valueDim % 4 !== 0) return attend(inputs, attention, heads);

  const packedKeys = packedArea(keyBytes + valueBytes);
  const packedValues = packedKeys + keyBytes;
  pack('packKeys', k.subarray(firstKey * numKvHeads * headDim), numKvHeads, headDim, packedKeys);
  pack('packValues', v.subarray(firstKey * numKvHeads * valueDim), numKvHeads, valueDim, packedValues);

  const kvHeads = Int32Array.from({ length: numHeads }, (_, head) => kvHeadOf(head, heads, attention.kvMapping));
  const factorBits = new Int32Array(Float32Array.of(attention.scale, attention.softcap ?? 0, disturb.share).buffer);
  const [queryWidth, outputWidth] = [numHeads * headDim, numHeads * valueDim];
  const perUnit: number = kernels.QUERIES_PER_UNIT.value;
  const perBatch = perUnit * Math.ceil(BATCH_BYTES / (4 * queryWidth * perUnit));
  const output = new Float32Array(queries * outputWidth);
  for (let first = 0; first < queries; first += perBatch) {
    const count = Math.min(perBatch, queries - first);
    const batch = q.subarray(first * queryWidth, (first + count) * queryWidth);
    const batchRanges = ranges.subarray(2 * first, 2 * (first + count));
    const [queriesAt, ...others] = copyAllIn([batch, batchRanges, kvHeads, sinks], 4 * count * outputWidth);
    const sizes = [count, keys, numHeads, headDim, valueDim];
    const firstDraw = Math.imul(2 * tokens, first * numHeads) + firstKey;
    runJob({
      kind: JOB_KIND.attention,
      arguments: [
        queriesAt,
        packedKeys,
        packedValues,
        ...others,
        ...sizes,
        ...factorBits,
        disturb.seed,
        firstDraw,
        tokens,
      ],
      units: numHeads * Math.ceil(count / perUnit),
      multiplications: batch.length * keys,
    });
    output.set(simd().floats(others[others.length - 1], count * outputWidth), first * outputWidth);
  }
  return output;
}

/** [queries, 2], counted from `firstKey`: the start of the block that holds the earliest key that any query sees. */
function keyRanges(
  queries: number,
  tokens: number,
  attention: AttentionSpec,
  firstDecoded: number | undefined,
): { ranges: Int32Array; firstKey: number } {
  const block: number = simd().kernels.KEYS_PER_BLOCK.value;
  const [earliest] = visibleKeys(tokens - queries, tokens, attention, firstDecoded);
  const firstKey = block * Math.floor(Math.max(0, Math.min(earliest, tokens)) / block);
  const ranges = new Int32Array(2 * queries);
  for (let query = 0; query < queries; query++) {
    const [first, end] = visibleKeys(tokens - queries + query, tokens, attention, firstDecoded);
    if (first < end) ranges.set([first - firstKey, end - firstKey], 2 * query);
  }
  return { ranges, firstKey };
}

/** `rows` is [keys, kvHeads, dim]. */
function pack(
  kernel: 'packKeys' | 'packValues',
  rows: Float32Array,
  kvHeads: number,
  dim: number,
  target: number,
): void {
  const width = kvHeads * dim;
  const keys = rows.length / width;
  const perBatch = Math.ceil(BATCH_BYTES / (4 * width));
  for (let first = 0; first < keys; first += perBatch) {
    const batch = rows.subarray(first * width, (first + perBatch) * width);
    const [source] = copyAllIn([batch], 0);
    simd().kernels[kernel](source, first, batch.length / width, kvHeads, dim, inWholeBands(keys), target);
  }
}

/** The address of each array, on a cache line of its own, and then that of `spareBytes` free ones. */
function copyAllIn(arrays: ArrayBufferView[], spareBytes: number): number[] {
  const roomFor = ({ byteLength }: ArrayBufferView): number => 64 * Math.ceil((byteLength + 8) / 64);
  let end = batchArea(arrays.reduce((sum, array) => sum + roomFor(array), spareBytes));
  const addresses: number[] = [];
  for (const array of arrays) {
    addresses.push(simd().copyIn(array, end));
    end += roomFor(array);
  }
  return [...addresses, end];
}
