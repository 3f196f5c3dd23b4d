// input [tokens, columns] times the transposed weight [rows, columns].
//
// A unit of work is a panel of rows. It is decoded one strip of columns at a time into the thread's scratch, where it
// stays in the cache while every token passes. Whichever kernel computes an output, it adds the same products in the
// same order: eight running sums over a strip, joined pairwise, and then the strips from left to right. So the bits do
// not depend on the number of tokens or threads, nor on the width of the processor's vectors.
import { decode } from './decode';
import { copyF32 } from './decode-floats';
import {
  dotOneToken,
  dotTwoTokens,
  dotTwoTokensByHalves,
  STRIDE,
  STRIP_COLUMNS,
  TILE_ROWS,
  TOKEN_SUMS_BYTES,
} from './dot-tiles';
import { argument, hasWideVectors } from './layout';
import { storePair, sumEach } from './vectors';

export const PANEL_ROWS: i32 = 48;
/** So many tokens stay in the second cache, and pass one tile of rows after another, which stays in the first. */
const TOKENS_PER_BLOCK: i32 = 32;

enum Argument {
  Type,
  Weight,
  RowBytes,
  StripBytes,
  Rows,
  Columns,
  Input,
  Tokens,
  Output,
}

/** Zeroes what follows `count` values, since the kernels take eight at a time. */
function padRow(row: usize, count: i32): void {
  storePair(row + 4 * count, f32x4.splat(0), f32x4.splat(0));
}

/** Rearranges rows of f32 as [strip, token, STRIDE], which is how a job's input must lie. */
export function stageTokens(source: usize, tokens: i32, columns: i32, target: usize): void {
  for (let token = 0; token < tokens; token++) {
    for (let column = 0; column < columns; column += STRIP_COLUMNS) {
      const width = min(STRIP_COLUMNS, columns - column);
      const row = target + ((column / STRIP_COLUMNS) * tokens + token) * STRIDE;
      copyF32(source + 4 * (token * columns + column), row, width);
      padRow(row, width);
    }
  }
}

function fourSums(sums: usize, row: i32): v128 {
  return f32x4.add(v128.load(sums + 32 * row), v128.load(sums + 32 * row, 16));
}

/** Joins one token's running sums, and adds them to its six outputs. */
function addSums(sums: usize, output: usize): void {
  const firstFour = inline.always(sumEach(fourSums(sums, 0), fourSums(sums, 1), fourSums(sums, 2), fourSums(sums, 3)));
  const fifth = fourSums(sums, 4);
  const sixth = fourSums(sums, 5);
  const lastTwo = inline.always(sumEach(fifth, sixth, fifth, sixth));
  v128.store(output, f32x4.add(v128.load(output), firstFour));
  v128.store64_lane(output, f32x4.add(v128.load64_zero(output, 16), lastTwo), 0, 16);
}

/** One decoded tile by `tokens` staged ones. `sums` has room for the running sums of them all. */
function multiplyTile(tile: usize, input: usize, tokens: i32, bytes: usize, sums: usize): void {
  const isWide = hasWideVectors();
  for (; tokens >= 2; tokens -= 2, input += 2 * STRIDE, sums += 2 * TOKEN_SUMS_BYTES) {
    if (isWide) {
      dotTwoTokens(tile, input, bytes, sums);
    } else {
      dotTwoTokensByHalves(tile, input, bytes, sums);
      dotTwoTokensByHalves(tile + 16, input + 16, bytes, sums + 16);
    }
  }
  if (tokens == 1) dotOneToken(tile, input, bytes, sums);
}

function decodeTile(weight: usize, rows: i32, width: i32, tile: usize): void {
  for (let row = 0; row < rows; row++) {
    decode(argument(Argument.Type), weight + row * argument(Argument.RowBytes), tile + row * STRIDE, width);
    padRow(tile + row * STRIDE, width);
  }
}

/** Computes one panel's rows for every token. The output is [tokens, rows rounded up to whole panels]. */
export function multiplyPanel(unit: i32, panel: usize): void {
  const rows = argument(Argument.Rows);
  const columns = argument(Argument.Columns);
  const tokens = argument(Argument.Tokens);
  const rowBytes = argument(Argument.RowBytes);
  const firstRow = unit * PANEL_ROWS;
  const panelRows = min(PANEL_ROWS, rows - firstRow);
  const outputStride: usize = 4 * PANEL_ROWS * ((rows + PANEL_ROWS - 1) / PANEL_ROWS);
  const output: usize = argument(Argument.Output) + 4 * firstRow;
  const sums = panel + PANEL_ROWS * STRIDE;

  for (let token = 0; token < tokens; token++) {
    for (let row = 0; row < PANEL_ROWS; row += 4) v128.store(output + token * outputStride + 4 * row, f32x4.splat(0));
  }
  for (let strip = 0; strip * STRIP_COLUMNS < columns; strip++) {
    const width = min(STRIP_COLUMNS, columns - strip * STRIP_COLUMNS);
    const weight: usize = argument(Argument.Weight) + firstRow * rowBytes + strip * argument(Argument.StripBytes);
    for (let first = 0; first < tokens; first += TOKENS_PER_BLOCK) {
      const count = min(TOKENS_PER_BLOCK, tokens - first);
      const input: usize = argument(Argument.Input) + (strip * tokens + first) * STRIDE;
      for (let row = 0; row < panelRows; row += TILE_ROWS) {
        // With one block no tile is needed again, so each takes the place of the last, in the first cache.
        const tile = tokens > TOKENS_PER_BLOCK ? panel + row * STRIDE : panel;
        if (first == 0) decodeTile(weight + row * rowBytes, min(TILE_ROWS, panelRows - row), width, tile);
        multiplyTile(tile, input, count, 4 * width, sums);
        for (let token = 0; token < count; token++) {
          inline.always(addSums(sums + token * TOKEN_SUMS_BYTES, output + (first + token) * outputStride + 4 * row));
        }
      }
    }
  }
}
