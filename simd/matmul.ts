// input [tokens, columns] times the transposed weight [rows, columns].
//
// A unit of work is a panel of rows. It is decoded one strip of columns at a time into the thread's scratch, where it
// stays in the cache while every token passes. Whichever kernel computes an output, it adds the same products in the
// same order: four running sums over a strip, joined pairwise, and then the strips from left to right. So the bits do
// not depend on the number of tokens or threads.
import { decode } from './decode';
import { copyF32 } from './decode-floats';
import { argument } from './layout';
import { sumEach } from './vectors';

export const PANEL_ROWS: i32 = 24;
/** A multiple of every type's block. */
export const STRIP_COLUMNS: i32 = 1024;
/** Bytes between rows of a strip. The extra cache line keeps rows from competing for one cache set. */
export const STRIDE: usize = 4 * STRIP_COLUMNS + 64;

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

/** Zeroes what follows `count` values, since the kernels take four at a time. */
function padRow(row: usize, count: i32): void {
  v128.store(row + 4 * count, f32x4.splat(0));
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

function addTo(at: usize, values: v128): void {
  v128.store(at, f32x4.add(v128.load(at), values));
}

/** Six rows by two tokens: as many independent sums as x86 has registers for. */
function multiplyTwo(weight: usize, input: usize, bytes: usize, output: usize, nextOutput: usize): void {
  const zero = f32x4.splat(0);
  let first0 = zero;
  let first1 = zero;
  let first2 = zero;
  let first3 = zero;
  let first4 = zero;
  let first5 = zero;
  let second0 = zero;
  let second1 = zero;
  let second2 = zero;
  let second3 = zero;
  let second4 = zero;
  let second5 = zero;
  const end = input + bytes;
  do {
    const first = v128.load(input);
    const second = v128.load(input, STRIDE);
    const row0 = v128.load(weight);
    first0 = f32x4.relaxed_madd(row0, first, first0);
    second0 = f32x4.relaxed_madd(row0, second, second0);
    const row1 = v128.load(weight, STRIDE);
    first1 = f32x4.relaxed_madd(row1, first, first1);
    second1 = f32x4.relaxed_madd(row1, second, second1);
    const row2 = v128.load(weight, 2 * STRIDE);
    first2 = f32x4.relaxed_madd(row2, first, first2);
    second2 = f32x4.relaxed_madd(row2, second, second2);
    const row3 = v128.load(weight, 3 * STRIDE);
    first3 = f32x4.relaxed_madd(row3, first, first3);
    second3 = f32x4.relaxed_madd(row3, second, second3);
    const row4 = v128.load(weight, 4 * STRIDE);
    first4 = f32x4.relaxed_madd(row4, first, first4);
    second4 = f32x4.relaxed_madd(row4, second, second4);
    const row5 = v128.load(weight, 5 * STRIDE);
    first5 = f32x4.relaxed_madd(row5, first, first5);
    second5 = f32x4.relaxed_madd(row5, second, second5);
    input += 16;
    weight += 16;
  } while (input < end);
  addTo(output, inline.always(sumEach(first0, first1, first2, first3)));
  addTo(nextOutput, inline.always(sumEach(second0, second1, second2, second3)));
  const earlier = v128.load64_lane(nextOutput, v128.load64_zero(output, 16), 1, 16);
  const rest = f32x4.add(earlier, inline.always(sumEach(first4, first5, second4, second5)));
  v128.store64_lane(output, rest, 0, 16);
  v128.store64_lane(nextOutput, rest, 1, 16);
}

/** Four rows by one token. */
function multiplyOne(weight: usize, input: usize, bytes: usize, output: usize): void {
  let sum0 = f32x4.splat(0);
  let sum1 = sum0;
  let sum2 = sum0;
  let sum3 = sum0;
  for (const end = input + bytes; input < end; input += 16, weight += 16) {
    const values = v128.load(input);
    sum0 = f32x4.relaxed_madd(v128.load(weight), values, sum0);
    sum1 = f32x4.relaxed_madd(v128.load(weight, STRIDE), values, sum1);
    sum2 = f32x4.relaxed_madd(v128.load(weight, 2 * STRIDE), values, sum2);
    sum3 = f32x4.relaxed_madd(v128.load(weight, 3 * STRIDE), values, sum3);
  }
  addTo(output, sumEach(sum0, sum1, sum2, sum3));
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

  for (let token = 0; token < tokens; token++) {
    for (let row = 0; row < PANEL_ROWS; row += 4) v128.store(output + token * outputStride + 4 * row, f32x4.splat(0));
  }
  for (let strip = 0; strip * STRIP_COLUMNS < columns; strip++) {
    const width = min(STRIP_COLUMNS, columns - strip * STRIP_COLUMNS);
    const weight: usize = argument(Argument.Weight) + firstRow * rowBytes + strip * argument(Argument.StripBytes);
    for (let row = 0; row < panelRows; row++) {
      decode(argument(Argument.Type), weight + row * rowBytes, panel + row * STRIDE, width);
      padRow(panel + row * STRIDE, width);
    }
    const input: usize = argument(Argument.Input) + strip * tokens * STRIDE;
    let token = 0;
    for (; token + 2 <= tokens; token += 2) {
      for (let row = 0; row < panelRows; row += 6) {
        const sums = output + token * outputStride + 4 * row;
        multiplyTwo(panel + row * STRIDE, input + token * STRIDE, 4 * width, sums, sums + outputStride);
      }
    }
    if (token < tokens) {
      for (let row = 0; row < panelRows; row += 4) {
        multiplyOne(panel + row * STRIDE, input + token * STRIDE, 4 * width, output + token * outputStride + 4 * row);
      }
    }
  }
}
