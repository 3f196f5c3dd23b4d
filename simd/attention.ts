// A unit of work is one head of a few queries. They pass the keys a block at a time, so the memory that they need does
// not grow with the sequence. Blocks begin at fixed keys, and a query's sums take only the keys that it sees, in their
// order. So its bits do not depend on the queries beside it, and a NaN reaches none that does not see it.
import { Argument } from './attention-arguments';
import { addOneRow, addSixRows, addSixRowsByHalves, BAND, BAND_BYTES, ROW, TILE_QUERIES } from './band-tiles';
import { copyF32 } from './decode-floats';
import { argument, hasWideVectors } from './layout';
import { scaleValues, SOFTMAX_BYTES, startSoftmax, totalWeight, weighScores } from './softmax';

export const QUERIES_PER_UNIT: i32 = 6 * TILE_QUERIES;
export const KEYS_PER_BLOCK: i32 = 256;

// A thread's scratch begins with a ROW for each query. Its scores and its sum of values lie this far after it.
const SCORES: usize = QUERIES_PER_UNIT * ROW;
const MIXED: usize = 2 * SCORES;
const SOFTMAXES: usize = 3 * SCORES;

function bandsOf(count: i32): i32 {
  return (count + BAND - 1) / BAND;
}

/** Puts `count` rows of [kvHeads, dim] into [kvHeads, keys / 16, dim, 16], from key `first` on. */
export function packKeys(rows: usize, first: i32, count: i32, kvHeads: i32, dim: i32, keys: i32, target: usize): void {
  for (let key = first; key < first + count; key++) {
    for (let head = 0; head < kvHeads; head++) {
      let at = target + 4 * ((head * keys + key - (key % BAND)) * dim + (key % BAND));
      for (const end = rows + 4 * dim; rows < end; rows += 4, at += BAND_BYTES) store<f32>(at, load<f32>(rows));
    }
  }
}

/** The same into [kvHeads, dim / 16 rounded up, keys, 16]. */
export function packValues(
  rows: usize,
  first: i32,
  count: i32,
  kvHeads: i32,
  dim: i32,
  keys: i32,
  target: usize,
): void {
  const bands = bandsOf(dim);
  for (let key = first; key < first + count; key++) {
    for (let head = 0; head < kvHeads; head++, rows += 4 * dim) {
      for (let band = 0; band < bands; band++) {
        copyF32(rows + band * BAND_BYTES, target + ((head * bands + band) * keys + key) * BAND_BYTES, BAND);
      }
    }
  }
}

function addRows(rows: i32, factors: usize, band: usize, count: i32, sums: usize): void {
  if (count <= 0) return;
  if (rows < TILE_QUERIES) {
    for (let row = 0; row < rows; row++) addOneRow(factors + row * ROW, band, count, sums + row * ROW);
  } else if (hasWideVectors()) {
    addSixRows(factors, band, count, sums);
  } else {
    addSixRowsByHalves(factors, band, count, sums);
    addSixRowsByHalves(factors, band + 32, count, sums + 32);
  }
}

function clearBand(at: usize): void {
  const zero = f32x4.splat(0);
  v128.store(at, zero, 48);
  v128.store(at, zero, 32);
  v128.store(at, zero, 16);
  v128.store(at, zero);
}

/** Where a query's keys begin (edge 0) or end (edge 1), counted from the block's start and kept within the block. */
function edgeInBlock(query: i32, edge: i32, block: i32): i32 {
  return min(max(load<i32>(argument(Argument.KeyRanges) + 8 * query + 4 * edge) - block, 0), KEYS_PER_BLOCK);
}

/** For `rows` queries at `tile`, the products with whole bands of keys that cover `first` to `end`. */
function scoreKeys(tile: usize, rows: i32, keys: usize, first: i32, end: i32): void {
  const headDim = argument(Argument.HeadDim);
  for (let key = first - (first % BAND); key < end; key += BAND) {
    const scores = tile + SCORES + 4 * key;
    for (let row = 0; row < rows; row++) clearBand(scores + row * ROW);
    addRows(rows, tile, keys + 4 * key * headDim, headDim, scores);
  }
}

function mixValues(tile: usize, rows: i32, values: usize, first: i32, end: i32): void {
  if (first >= end) return;
  for (let band = 0; band < bandsOf(argument(Argument.ValueDim)); band++) {
    const fromFirst = values + (band * argument(Argument.Keys) + first) * BAND_BYTES;
    addRows(rows, tile + SCORES + 4 * first, fromFirst, end - first, tile + MIXED + band * BAND_BYTES);
  }
}

/** Takes one block of keys into the sums of `rows` queries from `query` on. */
function attendTile(tile: usize, softmaxes: usize, query: i32, rows: i32, head: i32, block: i32): void {
  // The keys that any of them sees, and those that all do.
  let anyFirst = KEYS_PER_BLOCK;
  let anyEnd = 0;
  let allFirst = 0;
  let allEnd = KEYS_PER_BLOCK;
  for (let row = 0; row < rows; row++) {
    anyFirst = min(anyFirst, edgeInBlock(query + row, 0, block));
    allFirst = max(allFirst, edgeInBlock(query + row, 0, block));
    anyEnd = max(anyEnd, edgeInBlock(query + row, 1, block));
    allEnd = min(allEnd, edgeInBlock(query + row, 1, block));
  }
  if (anyFirst >= anyEnd) return;
  allEnd = max(allFirst, allEnd);

  const valueDim = argument(Argument.ValueDim);
  const headStart = load<i32>(argument(Argument.KvHeadOfHead) + 4 * head) * argument(Argument.Keys);
  const keys: usize = argument(Argument.K) + 4 * (headStart + block) * argument(Argument.HeadDim);
  const values: usize = argument(Argument.V) + (headStart * bandsOf(valueDim) + block) * BAND_BYTES;
  scoreKeys(tile, rows, keys, anyFirst, anyEnd);
  for (let row = 0; row < rows; row++) {
    const first = edgeInBlock(query + row, 0, block);
    const end = edgeInBlock(query + row, 1, block);
    if (first >= end) continue;
    const own = tile + row * ROW;
    const earlierDraws = 2 * argument(Argument.Tokens) * ((query + row) * argument(Argument.Heads) + head);
    const firstDraw = argument(Argument.FirstDraw) + earlierDraws + block + first;
    const fading = weighScores(
      own + SCORES + 4 * first,
      own + SCORES + 4 * end,
      firstDraw,
      softmaxes + row * SOFTMAX_BYTES,
    );
    if (fading != 1) scaleValues(own + MIXED, own + MIXED + 4 * valueDim, fading);
    mixValues(own, 1, values, first, min(end, allFirst));
  }
  mixValues(tile, rows, values, allFirst, allEnd);
  for (let row = 0; row < rows; row++) {
    mixValues(tile + row * ROW, 1, values, allEnd, edgeInBlock(query + row, 1, block));
  }
}

export function attendUnit(unit: i32, scratch: usize): void {
  const heads = argument(Argument.Heads);
  const headDim = argument(Argument.HeadDim);
  const valueDim = argument(Argument.ValueDim);
  const head = unit % heads;
  const firstQuery = (unit / heads) * QUERIES_PER_UNIT;
  const rows = min(QUERIES_PER_UNIT, argument(Argument.Queries) - firstQuery);
  const softmaxes = scratch + SOFTMAXES;

  for (let row = 0; row < rows; row++) {
    copyF32(argument(Argument.Q) + 4 * ((firstQuery + row) * heads + head) * headDim, scratch + row * ROW, headDim);
    for (let dim = 0; dim < valueDim; dim += BAND) clearBand(scratch + MIXED + row * ROW + 4 * dim);
    startSoftmax(softmaxes + row * SOFTMAX_BYTES, load<f32>(argument(Argument.Sinks) + 4 * head));
  }
  for (let block = 0; block < argument(Argument.Keys); block += KEYS_PER_BLOCK) {
    for (let row = 0; row < rows; row += TILE_QUERIES) {
      const count = min(TILE_QUERIES, rows - row);
      attendTile(scratch + row * ROW, softmaxes + row * SOFTMAX_BYTES, firstQuery + row, count, head, block);
    }
  }
  for (let row = 0; row < rows; row++) {
    const range = argument(Argument.KeyRanges) + 8 * (firstQuery + row);
    const total: f32 = load<i32>(range) < load<i32>(range, 4) ? totalWeight(softmaxes + row * SOFTMAX_BYTES) : 1;
    const mixed = scratch + MIXED + row * ROW;
    const output = argument(Argument.Output) + 4 * ((firstQuery + row) * heads + head) * valueDim;
    for (let at = 0; at < 4 * valueDim; at += 16) {
      v128.store(output + at, f32x4.div(v128.load(mixed + at), f32x4.splat(total)));
    }
  }
}
