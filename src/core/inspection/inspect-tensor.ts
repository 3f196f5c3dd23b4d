import type { Recording } from '../trace/trace.ts';
import type { Grids, Inspection, WorstValue } from './inspection.ts';

const MAX_ROWS = 256;
const MAX_COLUMNS = 320;
const WORST_COUNT = 10;

/** Calls `visit` with each value that the recording holds. */
function eachValue(recording: Recording, visit: (token: number, dim: number, value: number) => void): void {
  if (recording.kind === 'sampled') {
    for (const { token, dim, value } of recording.samples) visit(token, dim, value);
    return;
  }
  const { rows, width, values } = recording;
  for (const [row, token] of rows.entries()) {
    for (let dim = 0; dim < width; dim++) visit(token, dim, values[row * width + dim]);
  }
}

function valueReader(recording: Recording): (token: number, dim: number) => number | undefined {
  const { width } = recording;
  if (recording.kind === 'sampled') {
    const samples = new Map(recording.samples.map(({ token, dim, value }) => [token * width + dim, value]));
    return (token, dim) => (dim < width ? samples.get(token * width + dim) : undefined);
  }
  const rowOf = new Map(recording.rows.map((token, row) => [token, row]));
  return (token, dim) => {
    const row = rowOf.get(token);
    return row === undefined || dim >= width ? undefined : recording.values[row * width + dim];
  };
}

function emptyGrids(rows: number, width: number, dimsPerColumn: number): Grids {
  const columns = Math.ceil(width / dimsPerColumn);
  const grid = (): Float32Array => new Float32Array(rows * columns).fill(NaN);
  return { columns, dimsPerColumn, reference: grid(), candidate: grid(), difference: grid() };
}

function keepLargest(grid: Float32Array, cell: number, value: number): void {
  const shown = Number.isFinite(value) ? value : Infinity;
  if (!(Math.abs(grid[cell]) >= Math.abs(shown))) grid[cell] = shown;
}

/** Equal infinities, as in masked logits, are no distance apart. */
function distance({ reference, candidate }: Pick<WorstValue, 'reference' | 'candidate'>): number {
  if (Object.is(reference, candidate)) return 0;
  return Number.isFinite(candidate - reference) ? Math.abs(candidate - reference) : Infinity;
}

/** Sums of squares by token and head. */
class HeadSums {
  readonly #grids: Grids;
  /** [cells, 4]: the count, then the reference's, the candidate's and the difference's sums. */
  readonly #sums: Float64Array;

  constructor(rows: number, width: number, headDim: number) {
    this.#grids = emptyGrids(rows, width, headDim);
    this.#sums = new Float64Array(this.#grids.reference.length * 4);
  }

  add(row: number, dim: number, reference: number, candidate: number): void {
    const at = 4 * (row * this.#grids.columns + Math.floor(dim / this.#grids.dimsPerColumn));
    this.#sums[at] += 1;
    this.#sums[at + 1] += reference ** 2;
    this.#sums[at + 2] += candidate ** 2;
    this.#sums[at + 3] += (candidate - reference) ** 2;
  }

  grids(): Grids {
    for (let cell = 0; cell < this.#grids.reference.length; cell++) {
      const [count, reference, candidate, difference] = this.#sums.subarray(4 * cell, 4 * cell + 4);
      if (count === 0) continue;
      keepLargest(this.#grids.reference, cell, Math.sqrt(reference / count));
      keepLargest(this.#grids.candidate, cell, Math.sqrt(candidate / count));
      keepLargest(
        this.#grids.difference,
        cell,
        difference === 0 ? 0 : Math.sqrt(difference / (reference || difference)),
      );
    }
    return this.#grids;
  }
}

/** Compares the values that both recordings hold. `headDim` is null for a tensor that is not laid out by head. */
export function inspectTensor(candidate: Recording, reference: Recording, headDim: number | null): Inspection {
  const { width, rows: tokens } = candidate;
  const tokensPerRow = Math.ceil(tokens.length / MAX_ROWS);
  const rowOf = new Map(tokens.map((token, index) => [token, Math.floor(index / tokensPerRow)]));
  const rowTokens = tokens.filter((_, index) => index % tokensPerRow === 0);
  // A power of two, so that no column straddles two heads.
  const dimsPerColumn = 2 ** Math.max(0, Math.ceil(Math.log2(width / MAX_COLUMNS)));
  const values = emptyGrids(rowTokens.length, width, dimsPerColumn);
  const heads = headDim && width % headDim === 0 ? new HeadSums(rowTokens.length, width, headDim) : null;
  const readReference = valueReader(reference);
  const worst: WorstValue[] = [];
  let leastKept = 0;

  eachValue(candidate, (token, dim, value) => {
    const row = rowOf.get(token);
    if (row === undefined) return;
    const cell = row * values.columns + Math.floor(dim / dimsPerColumn);
    keepLargest(values.candidate, cell, value);
    const right = readReference(token, dim);
    if (right === undefined) return;
    keepLargest(values.reference, cell, right);
    keepLargest(values.difference, cell, Object.is(value, right) ? 0 : value - right);
    heads?.add(row, dim, right, value);

    const pair = { token, dim, reference: right, candidate: value };
    if (distance(pair) <= leastKept) return;
    worst.splice(worst.findLastIndex((other) => distance(other) >= distance(pair)) + 1, 0, pair);
    worst.splice(WORST_COUNT);
    if (worst.length === WORST_COUNT) leastKept = distance(worst[WORST_COUNT - 1]);
  });
  return { width, rowTokens, values, heads: heads?.grids() ?? null, worst };
}
