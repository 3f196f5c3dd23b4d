// A unit of work is one head of a few queries, which then share its keys and values in the cache.
import { argument, SCRATCH_BYTES } from './layout';
import { exp, highestLane, sumEach, sumLanes } from './vectors';

export const QUERIES_PER_UNIT: i32 = 16;
/** One query's scores lie in its thread's scratch. */
export const MAX_KEYS: i32 = <i32>SCRATCH_BYTES / 4 - 8;

enum Argument {
  /** [queries, heads, headDim]. The output's heads are of `valueDim`, as the values' are. Both are multiples of four. */
  Q,
  /** [tokens, kvHeads, headDim] both. Three rows past the last key are read, and ignored. */
  K,
  V,
  /** [queries, 2] i32: the first key that each query sees, and the one after its last. */
  KeyRanges,
  /** [heads] i32. */
  KvHeadOfHead,
  /** [heads]: the score of a key that has no value, or minus infinity. */
  Sinks,
  Output,
  Queries,
  Tokens,
  Heads,
  KvHeads,
  HeadDim,
  ValueDim,
  /** These three are the bits of an f32. Zero is no cap, and no disturbance. */
  Scale,
  Softcap,
  DisturbanceShare,
  DisturbanceSeed,
}

function scoreKeys(query: usize, keys: usize, count: i32, stride: usize, headBytes: usize, scores: usize): void {
  const scale = i32x4.splat(argument(Argument.Scale));
  for (const end = scores + 4 * count; scores < end; scores += 16, keys += 4 * stride) {
    let sum0 = f32x4.splat(0);
    let sum1 = sum0;
    let sum2 = sum0;
    let sum3 = sum0;
    for (let at: usize = 0; at < headBytes; at += 16) {
      const values = v128.load(query + at);
      sum0 = f32x4.relaxed_madd(v128.load(keys + at), values, sum0);
      sum1 = f32x4.relaxed_madd(v128.load(keys + stride + at), values, sum1);
      sum2 = f32x4.relaxed_madd(v128.load(keys + 2 * stride + at), values, sum2);
      sum3 = f32x4.relaxed_madd(v128.load(keys + 3 * stride + at), values, sum3);
    }
    v128.store(scores, f32x4.mul(inline.always(sumEach(sum0, sum1, sum2, sum3)), scale));
  }
}

/** Moves each value up or down by a share of itself. The signs are those of `randomSign`, from `firstDraw` on. */
function disturb(values: usize, count: i32, firstDraw: i32): void {
  const share = argument(Argument.DisturbanceShare);
  if (share == 0) return;
  const draws = i32x4.add(i32x4.splat(firstDraw), i32x4(0, 1, 2, 3));
  let state = i32x4.add(i32x4.splat(argument(Argument.DisturbanceSeed)), i32x4.mul(draws, i32x4.splat(0x9e3779b9)));
  for (let at = values; at < values + 4 * count; at += 16) {
    let mixed = i32x4.mul(v128.xor(state, i32x4.shr_u(state, 16)), i32x4.splat(0x21f0aaad));
    mixed = i32x4.mul(v128.xor(mixed, i32x4.shr_u(mixed, 15)), i32x4.splat(0x735a2d97));
    const signedShare = v128.or(i32x4.splat(share), v128.andnot(i32x4.splat(0x80000000), mixed));
    v128.store(at, f32x4.mul(v128.load(at), f32x4.add(f32x4.splat(1), signedShare)));
    state = i32x4.add(state, i32x4.splat(4 * <i32>0x9e3779b9));
  }
}

/** Turns scores into weights in place, and returns what to divide them by. */
function weighScores(scores: usize, count: i32, firstDraw: i32, sink: f32): f32 {
  const end = scores + 4 * count;
  const cap = reinterpret<f32>(argument(Argument.Softcap));
  if (cap != 0) for (let at = scores; at < end; at += 4) store<f32>(at, cap * Mathf.tanh(load<f32>(at) / cap));
  disturb(scores, count, firstDraw);
  v128.store(end, f32x4.splat(-Infinity));
  let highest = f32x4.splat(sink);
  for (let at = scores; at < end; at += 16) highest = f32x4.pmax(highest, v128.load(at));
  highest = f32x4.splat(highestLane(highest));
  let total = f32x4.splat(0);
  for (let at = scores; at < end; at += 16) {
    const weights = inline.always(exp(f32x4.sub(v128.load(at), highest)));
    v128.store(at, weights);
    total = f32x4.add(total, weights);
  }
  disturb(scores, count, firstDraw + argument(Argument.Tokens));
  return sumLanes(total) + Mathf.exp(sink - f32x4.extract_lane(highest, 0));
}

function mixValues(
  weights: usize,
  count: i32,
  total: f32,
  values: usize,
  stride: usize,
  bytes: usize,
  output: usize,
): void {
  const end = weights + 4 * count;
  const divisor = f32x4.splat(count > 0 ? total : 1);
  for (let dim: usize = 0; dim < bytes; dim += 64) {
    let sum0 = f32x4.splat(0);
    let sum1 = sum0;
    let sum2 = sum0;
    let sum3 = sum0;
    for (let at = weights, row = values + dim; at < end; at += 4, row += stride) {
      const weight = v128.load32_splat(at);
      sum0 = f32x4.relaxed_madd(v128.load(row), weight, sum0);
      sum1 = f32x4.relaxed_madd(v128.load(row, 16), weight, sum1);
      sum2 = f32x4.relaxed_madd(v128.load(row, 32), weight, sum2);
      sum3 = f32x4.relaxed_madd(v128.load(row, 48), weight, sum3);
    }
    v128.store(output + dim, f32x4.div(sum0, divisor));
    if (dim + 16 < bytes) v128.store(output + dim, f32x4.div(sum1, divisor), 16);
    if (dim + 32 < bytes) v128.store(output + dim, f32x4.div(sum2, divisor), 32);
    if (dim + 48 < bytes) v128.store(output + dim, f32x4.div(sum3, divisor), 48);
  }
}

export function attendUnit(unit: i32, scores: usize): void {
  const heads = argument(Argument.Heads);
  const headBytes: usize = 4 * argument(Argument.HeadDim);
  const stride = headBytes * argument(Argument.KvHeads);
  const head = unit % heads;
  const valueBytes: usize = 4 * argument(Argument.ValueDim);
  const valueStride = valueBytes * argument(Argument.KvHeads);
  const kvHead = load<i32>(argument(Argument.KvHeadOfHead) + 4 * head);
  const sink = load<f32>(argument(Argument.Sinks) + 4 * head);
  const firstQuery = (unit / heads) * QUERIES_PER_UNIT;
  const endQuery = min(firstQuery + QUERIES_PER_UNIT, argument(Argument.Queries));
  for (let query = firstQuery; query < endQuery; query++) {
    const range = argument(Argument.KeyRanges) + 8 * query;
    const count = load<i32>(range, 4) - load<i32>(range);
    const inQueries = (query * heads + head) * headBytes;
    const inCache = load<i32>(range) * stride + kvHead * headBytes;
    scoreKeys(argument(Argument.Q) + inQueries, argument(Argument.K) + inCache, count, stride, headBytes, scores);
    const firstDraw = 2 * argument(Argument.Tokens) * (query * heads + head) + load<i32>(range);
    const total = weighScores(scores, count, firstDraw, sink);
    const output = argument(Argument.Output) + (query * heads + head) * valueBytes;
    const values = argument(Argument.V) + load<i32>(range) * valueStride + kvHead * valueBytes;
    mixValues(scores, count, total, values, valueStride, valueBytes, output);
  }
}
