// Small sums and tests over lists of numbers.

/** Whole numbers from `first` to `last`. */
export function integers(first: number, last: number, step = 1): number[] {
  return Array.from({ length: Math.max(0, Math.floor((last - first) / step) + 1) }, (_, index) => first + index * step);
}

export function sameItems<Item>(first: readonly Item[], second: readonly Item[]): boolean {
  return first.length === second.length && first.every((item, index) => item === second[index]);
}

export function rootMeanSquare(values: ArrayLike<number>): number {
  let squares = 0;
  for (let index = 0; index < values.length; index++) squares += values[index] * values[index];
  return Math.sqrt(squares / values.length);
}

/** Of an even count, the larger of the two in the middle. NaN where there are none. */
export function upperMedian(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** The largest magnitude. NaN is passed over. */
export function peakOf(values: Float32Array): number {
  let peak = 0;
  for (let index = 0; index < values.length; index++) {
    if (Math.abs(values[index]) > peak) peak = Math.abs(values[index]);
  }
  return peak;
}

export function allFinite(values: Float32Array): boolean {
  // Zero times infinity is NaN, so the loop needs no branch.
  let sum = 0;
  for (let index = 0; index < values.length; index++) sum += values[index] * 0;
  return sum === 0;
}

export function joinRows(chunks: readonly Float32Array[]): Float32Array {
  if (chunks.length === 1) return chunks[0];
  const joined = new Float32Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}

export function dot(one: ArrayLike<number>, other: ArrayLike<number>): number {
  let sum = 0;
  for (let index = 0; index < one.length; index++) sum += one[index] * other[index];
  return sum;
}

/** The sum of squares. */
export function energyOf(values: ArrayLike<number>): number {
  return dot(values, values);
}

/** Views of [rows, columns] values. */
export function rowsOf(values: Float32Array, columns: number): Float32Array[] {
  return Array.from({ length: values.length / columns }, (_, row) =>
    values.subarray(row * columns, (row + 1) * columns),
  );
}

/** Less their mean. */
export function centred(values: Float32Array): Float32Array {
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  return values.map((value) => value - mean);
}

/** Cuts a list into runs of neighbours that belong together. */
export function runsOf<Item>(items: readonly Item[], belongTogether: (one: Item, next: Item) => boolean): Item[][] {
  const runs: Item[][] = [];
  for (const [index, item] of items.entries()) {
    if (index === 0 || !belongTogether(items[index - 1], item)) runs.push([]);
    runs[runs.length - 1].push(item);
  }
  return runs;
}
