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
  const differenceTokens = new Int32Array(rows * columns);
  return { columns, dimsPerColumn, reference: grid(), candidate: grid(), difference: grid(), differenceTokens };
}

/** Returns whether the value was kept. */
function keepLargest(grid: Float32Array, cell: number, value: number): boolean {
  const shown = Number.isFinite(value) ? Math.fround(value) : Infinity;
  if (Math.abs(grid[cell]) >= Math.abs(shown)) return false;
  grid[cell] = shown;
  return true;
}

function keepLargestDifference(grids: Grids, cell: number, token: number, difference: number): void {
  if (keepLargest(grids.difference, cell, difference)) grids.differenceTokens[cell] = token;
}

/** Equal infinities, as in masked logits, are no distance apart. */
function distance({ reference, candidate }: Pick<WorstValue, 'reference' | 'candidate'>): number {
  if (Object.is(reference, candidate)) return 0;
  return Number.isFinite(candidate - reference) ? Math.abs(candidate - reference) : Infinity;
}

/** Sums of squares by token and head. They are merged into rows last, so that correct tokens do not dilute a wrong one. */
class HeadSums {
  readonly #width: number;
  readonly #headDim: number;
  /** [tokens, heads, 4]: the count, then the reference's, the candidate's and the difference's sums. */
  readonly #sums: Float64Array;

  constructor(tokens: number, width: number, headDim: number) {
    this.#width = width;
    this.#headDim = headDim;
    this.#sums = new Float64Array(tokens * (width / headDim) * 4);
  }

  /** `index` counts the recorded tokens. */
  add(index: number, dim: number, reference: number, candidate: number): void {
    const at = 4 * Math.floor((index * this.#width + dim) / this.#headDim);
    this.#sums[at] += 1;
    this.#sums[at + 1] += reference ** 2;
    this.#sums[at + 2] += candidate ** 2;
    this.#sums[at + 3] += (candidate - reference) ** 2;
  }

  grids(rowTokens: number[][]): Grids {
    const grids = emptyGrids(rowTokens.length, this.#width, this.#headDim);
    let at = 0;
    for (const [row, tokens] of rowTokens.entries()) {
      for (const token of tokens) {
        for (let cell = row * grids.columns; cell < (row + 1) * grids.columns; cell++, at += 4) {
          const [count, reference, candidate, difference] = this.#sums.subarray(at, at + 4);
          if (count === 0) continue;
          keepLargest(grids.reference, cell, Math.sqrt(reference / count));
          keepLargest(grids.candidate, cell, Math.sqrt(candidate / count));
          const error = difference === 0 ? 0 : Math.sqrt(difference / (reference || difference));
          keepLargestDifference(grids, cell, token, error);
        }
      }
    }
    return grids;
  }
}

/** Compares the values that both recordings hold. `headDim` is null for a tensor that is not laid out by head. */
export function inspectTensor(candidate: Recording, reference: Recording, headDim: number | null): Inspection {
  const { width, rows: tokens } = candidate;
  const tokensPerRow = Math.ceil(tokens.length / MAX_ROWS);
  const indexOf = new Map(tokens.map((token, index) => [token, index]));
  const rowTokens: number[][] = [];
  for (let start = 0; start < tokens.length; start += tokensPerRow) {
    rowTokens.push(tokens.slice(start, start + tokensPerRow));
  }
  // A power of two, so that no column straddles two heads.
  const dimsPerColumn = 2 ** Math.max(0, Math.ceil(Math.log2(width / MAX_COLUMNS)));
  const values = emptyGrids(rowTokens.length, width, dimsPerColumn);
  const heads = headDim && width % headDim === 0 ? new HeadSums(tokens.length, width, headDim) : null;
  const readReference = valueReader(reference);
  const worst: WorstValue[] = [];
  let leastKept = 0;

  eachValue(candidate, (token, dim, value) => {
    const index = indexOf.get(token);
    if (index === undefined) return;
    const cell = Math.floor(index / tokensPerRow) * values.columns + Math.floor(dim / dimsPerColumn);
    keepLargest(values.candidate, cell, value);
    const right = readReference(token, dim);
    if (right === undefined) return;
    keepLargest(values.reference, cell, right);
    keepLargestDifference(values, cell, token, Object.is(value, right) ? 0 : value - right);
    heads?.add(index, dim, right, value);

    const pair = { token, dim, reference: right, candidate: value };
    if (distance(pair) <= leastKept) return;
    worst.splice(worst.findLastIndex((other) => distance(other) >= distance(pair)) + 1, 0, pair);
    worst.splice(WORST_COUNT);
    if (worst.length === WORST_COUNT) leastKept = distance(worst[WORST_COUNT - 1]);
  });
  return { width, rowTokens, values, heads: heads?.grids(rowTokens) ?? null, worst };
}
