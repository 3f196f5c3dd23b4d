// Mistakes in a value between stages: its layout, a region of it, or its type.
import { joinRows } from '../../compute/arrays.ts';
import type { IndexRange, Move, Region, ValueEdit } from '../../model/patch/stage-schema.ts';
import type { StageContext, TokenRows } from '../operation.ts';
import { heldAs } from './narrow-types.ts';

export function isInRange(index: number, range: IndexRange | undefined): boolean {
  if (!range) return true;
  const place = range.every ? index % range.every : index;
  return place >= range.first && place < (range.end ?? Infinity);
}

/** Where `index` gets its values from. One whose source lies outside the first `count` keeps its own. */
export function sourceOf(index: number, moves: readonly Move[], count: number): number {
  const move = moves.find(({ first, end = Infinity }) => index >= first && index < end);
  if (!move) return index;
  const source = move.from + ((index - move.first) % (move.every ?? Infinity)) * (move.step ?? 1);
  return source >= 0 && source < count ? source : index;
}

/** A copy in which each value of the region is what `change` gives for its index. */
export function inRegion(
  { values, width, firstToken }: TokenRows,
  region: Region,
  change: (at: number) => number,
): Float32Array {
  const changed = values.slice();
  const columns = Array.from({ length: width }, (_, column) => column).filter((at) => isInRange(at, region.columns));
  for (let row = 0; row < values.length / width; row++) {
    if (!isInRange(firstToken + row, region.tokens)) continue;
    for (const column of columns) changed[row * width + column] = change(row * width + column);
  }
  return changed;
}

/** The rows of this pass, edited. Those of earlier passes are remembered under `key`, where tokens may need them. */
export function editPass(
  values: Float32Array,
  width: number,
  edit: ValueEdit,
  context: StageContext,
  key: string,
): Float32Array {
  const { memory, firstToken, firstDecoded } = context;
  if (!memory || !edit.tokens) return editValues({ values, width, firstToken }, edit, firstDecoded);
  const all = joinRows([memory.get(key) ?? new Float32Array(firstToken * width), values]);
  memory.set(key, all);
  return editValues({ values: all, width, firstToken: 0 }, edit, firstDecoded).subarray(firstToken * width);
}

export function editValues(rows: TokenRows, edit: ValueEdit, firstDecoded = Infinity): Float32Array {
  const { width, firstToken } = rows;
  const { tokens, columns, regroup, within = width, transpose, scale, round } = edit;
  let { values } = rows;
  const promptRows = Math.max(0, Math.min(firstDecoded - firstToken, values.length / width));
  if (tokens) values = withRowsMoved(values, width, tokens, promptRows);
  if (columns) values = withColumnsMoved(values, within, (column) => sourceOf(column, columns, within));
  if (regroup) values = withColumnsMoved(values, within, transposing(within / regroup, regroup));
  if (transpose) values = withPromptTransposed(values, promptRows, width, transpose);
  if (scale) {
    const unscaled = values;
    values = inRegion({ ...rows, values }, scale, (at) => scale.factor && scale.factor * unscaled[at]);
  }
  return round ? heldAs(values, width, round) : values;
}

function withRowsMoved(values: Float32Array, width: number, moves: Move[], promptRows: number): Float32Array {
  const moved = new Float32Array(values.length);
  for (let token = 0; token < values.length / width; token++) {
    const source = sourceOf(token, moves, Math.max(promptRows, token + 1));
    moved.set(values.subarray(source * width, (source + 1) * width), token * width);
  }
  return moved;
}

function withColumnsMoved(values: Float32Array, width: number, source: (column: number) => number): Float32Array {
  const sources = Int32Array.from({ length: width }, (_, column) => source(column));
  const moved = new Float32Array(values.length);
  for (let start = 0; start < values.length; start += width) {
    for (let column = 0; column < width; column++) moved[start + column] = values[start + sources[column]];
  }
  return moved;
}

/** For each index into the transpose of [outer, inner]: the index before. */
function transposing(outer: number, inner: number): (index: number) => number {
  return (index) => (index % outer) * inner + Math.floor(index / outer);
}

/** A decode step has one row, which is its own transpose. */
function withPromptTransposed(
  values: Float32Array,
  promptRows: number,
  width: number,
  { size, inverse }: NonNullable<ValueEdit['transpose']>,
): Float32Array {
  const runs = width / size;
  const source = inverse ? transposing(runs, promptRows) : transposing(promptRows, runs);
  const moved = values.slice();
  for (let run = 0; run < promptRows * runs; run++) {
    const start = source(run) * size;
    for (let at = 0; at < size; at++) moved[run * size + at] = values[start + at];
  }
  return moved;
}
