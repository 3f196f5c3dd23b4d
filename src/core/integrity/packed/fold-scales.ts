// Finds the scales that a quantizer has folded into a model, and folds the same into its source. The source's output
// stays as it was, so whatever then differs is rounding or a fault.
import { dot, energyOf, rowsOf, upperMedian } from '../../compute/arrays.ts';
import { canDecode } from '../../formats/dtypes.ts';
import { readWhole, type Weight, type Weights } from '../../model/weight.ts';
import { withValues } from '../../model/weights/derived-weight.ts';
import { advance, type Task } from '../../task.ts';
import { slabsOf } from '../compare/matrix.ts';
import type { FoldSite } from './fold-sites.ts';
import { likeliestReading } from './recognize-packing.ts';
import { middleRows } from './steps.ts';

const SAMPLED = { matrices: 4, rows: 64 };
/** A norm that is nearer than this to the source's was only rounded. */
const ROUNDED_NORM = 2 ** -8;
/** In standard errors. */
const SIGNIFICANT = 6;
/** Clipping takes up to about half from the columns with the largest scales. */
const CLIPPED = 0.55;
/** Columns that share a step. Half a step, the most that rounding gives, is three times its usual squared error. */
const NEIGHBOURS = { columns: 32, misfit: 4 };
/** A bias gives its row's scale exactly, if it is this near to what the row gives. */
const BIAS_AGREES = 0.1;

/** Of a cosine: more than F32's rounding. */
const LEAST_GAIN = 1e-7;

interface Fold {
  scales: Float32Array;
  /** What the giver adds to its weight. */
  offset: number;
}

interface Sides {
  found: Weights;
  /** Changes as each fold is found. */
  expected: Map<string, Weight>;
}

/** The source's weights that the candidate's scales change. Empty where it has folded none in. */
export async function foldScales(found: Weights, source: Weights, sites: FoldSite[], task: Task): Promise<Weights> {
  const sides = { found, expected: new Map(source) };
  const isAlike = (name: string): boolean => {
    const [one, other] = [found.get(name), source.get(name)];
    const isReadable = [one, other].every((weight) => weight && canDecode(weight.stored.dtype));
    return isReadable && one?.rows === other?.rows && one?.columns === other?.columns;
  };
  const usable = sites.filter(({ giver, takers }) => isAlike(giver) && takers.flat().every(isAlike));
  let hasFold = false;
  for (const [done, site] of usable.entries()) {
    const isNorm = source.get(site.giver)?.rows === 1;
    // Every such quantizer uses the norms, and to look at those costs nothing.
    if (!isNorm && !hasFold) break;
    const proposed = await (isNorm ? scalesOfNorm(site, sides) : scalesOfRows(site, sides));
    if (proposed.length === 0) continue;
    advance(task, { label: 'Looking for scales that were folded in', done, total: usable.length, unit: 'items' });
    hasFold = (await foldIfBorneOut(site, proposed, sides)) || hasFold;
  }
  return new Map([...sides.expected].filter(([name, weight]) => weight !== source.get(name)));
}

function bothOf(name: string, { found, expected }: Sides): [Weight, Weight] {
  return [found.get(name) as Weight, expected.get(name) as Weight];
}

function scaleOrOne(scale: number): number {
  return scale > 0 && scale < Infinity ? scale : 1;
}

async function scalesOfNorm({ giver, offsets }: FoldSite, sides: Sides): Promise<Fold[]> {
  const [found, expected] = await Promise.all(bothOf(giver, sides).map(readWhole));
  return offsets.flatMap((offset) => {
    const scales = expected.map((value, index) => scaleOrOne((value + offset) / (found[index] + offset)));
    return upperMedian([...scales].map((scale) => Math.abs(scale - 1))) > ROUNDED_NORM ? [{ scales, offset }] : [];
  });
}

/** The inverse of what each row was multiplied by. */
async function scalesOfRows({ giver, takers }: FoldSite, sides: Sides): Promise<Fold[]> {
  const [stored, source] = bothOf(giver, sides);
  const { columns: count } = bothOf(takers[0][0], sides)[1];
  if (count > source.rows) return [];
  const candidate = await likeliestReading(stored, source);
  const scales = new Float32Array(count);
  for (const { firstRow, rowCount } of slabsOf(count, source.columns)) {
    const read = async (side: Weight): Promise<Float32Array[]> =>
      rowsOf(await side.readRows(source.rows - count + firstRow, rowCount), source.columns);
    const [found, expected] = [await read(candidate), await read(source)];
    expected.forEach((row, at) => (scales[firstRow + at] = scaleOrOne(energyOf(row) / dot(found[at], row))));
  }
  return [{ scales, offset: 0 }];
}

async function foldIfBorneOut(site: FoldSite, proposed: Fold[], sides: Sides): Promise<boolean> {
  const sets: { names: string[]; rows: RowPair[] }[] = [];
  for (const names of site.takers) {
    const fits = names.every((name) => sides.expected.get(name)?.columns === proposed[0].scales.length);
    if (fits) sets.push({ names, rows: await sampleTakers(names, sides) });
  }
  const gainOf = ({ scales }: Fold): number => Math.max(...sets.map(({ rows }) => usualGain(rows, scales)));
  const fold = proposed.reduce((best, other) => (gainOf(other) > gainOf(best) ? other : best));
  const taking = sets.filter(({ rows }) => usualGain(rows, fold.scales) > LEAST_GAIN);
  if (taking.length === 0) return false;
  const [takers, samples] = [taking.flatMap(({ names }) => names), taking.flatMap(({ rows }) => rows)];

  const isNorm = sides.expected.get(site.giver)?.rows === 1;
  const agreed = heldToColumns(fold.scales, samples);
  const scales = isNorm ? agreed : await refinedForRows(site, agreed, samples, sides);
  const change = (name: string, how: (weight: Weight) => Weight): void => {
    const weight = sides.expected.get(name);
    if (weight) sides.expected.set(name, how(weight));
  };
  for (const name of takers) change(name, (weight) => withColumnsMultiplied(weight, scales));
  change(site.giver, (weight) => withOutputsDivided(weight, scales, fold.offset));
  change(biasOf(site.giver), (weight) => withOutputsDivided(weight, scales, 0));
  return true;
}

function biasOf(name: string): string {
  return name.replace(/weight$/, 'bias');
}

interface RowPair {
  found: Float32Array;
  expected: Float32Array;
}

async function sampleTakers(names: string[], sides: Sides): Promise<RowPair[]> {
  const pairs: RowPair[] = [];
  for (const name of names.slice(0, SAMPLED.matrices)) {
    const [stored, source] = bothOf(name, sides);
    const range = middleRows(source, SAMPLED.rows);
    const read = async (side: Weight): Promise<Float32Array[]> => rowsOf(await side.readRows(...range), source.columns);
    const [found, expected] = [await read(await likeliestReading(stored, source)), await read(source)];
    pairs.push(...found.map((row, at) => ({ found: row, expected: expected[at] })));
  }
  return pairs.filter(({ found, expected }) => [found, expected].every((row) => energyOf(row) > 0));
}

function scaled(row: Float32Array, scales: Float32Array): Float32Array {
  return row.map((value, column) => value * scales[column]);
}

/** How much nearer the scales bring three rows in five. They go by direction, as a later fold may give each a factor. */
function usualGain(pairs: RowPair[], scales: Float32Array): number {
  const cosine = (one: Float32Array, other: Float32Array): number =>
    dot(one, other) / Math.sqrt(energyOf(one) * energyOf(other));
  const gains = pairs.map(({ found, expected }) => cosine(found, scaled(expected, scales)) - cosine(found, expected));
  return gains.sort((a, b) => a - b)[Math.floor(0.4 * gains.length)] ?? 0;
}

function slopeOf({ found, expected }: RowPair, scales: Float32Array): number {
  const wanted = scaled(expected, scales);
  return dot(found, wanted) / energyOf(wanted);
}

/** Where a column plainly has another scale, that counts: so one damaged value of the giver still shows as that. */
function heldToColumns(scales: Float32Array, pairs: RowPair[]): Float32Array {
  const [products, foundSquares, expectedSquares] = [0, 0, 0].map(() => new Float64Array(scales.length));
  for (const pair of pairs) {
    const slope = slopeOf(pair, scales);
    if (!(slope > 0)) continue;
    pair.expected.forEach((expected, column) => {
      const found = pair.found[column] / slope;
      products[column] += found * expected;
      foundSquares[column] += found * found;
      expectedSquares[column] += expected * expected;
    });
  }
  const misfits = Array.from(
    scales,
    (scale, column) => foundSquares[column] - 2 * scale * products[column] + scale ** 2 * expectedSquares[column],
  );
  return scales.map((scale, column) => {
    // Rounding shrinks a column that is small beside its group's step, but leaves it no further off than the others.
    const first = column - (column % NEIGHBOURS.columns);
    const usual = upperMedian(misfits.slice(first, first + NEIGHBOURS.columns));
    if (misfits[column] <= NEIGHBOURS.misfit * usual) return scale;
    const own = products[column] / expectedSquares[column];
    const residue = Math.max(0, foundSquares[column] - own * products[column]);
    const standardError = Math.sqrt(residue / pairs.length / expectedSquares[column]);
    const isSeen = own > SIGNIFICANT * standardError;
    return isSeen && Math.abs(own - scale) > CLIPPED * scale + SIGNIFICANT * standardError ? own : scale;
  });
}

async function refinedForRows(
  { giver }: FoldSite,
  scales: Float32Array,
  pairs: RowPair[],
  sides: Sides,
): Promise<Float32Array> {
  // Clipping shrinks both matrices, and the rows' estimate has put the giver's share on the taker.
  const shrinking = Math.sqrt(scaleOrOne(upperMedian(pairs.map((pair) => slopeOf(pair, scales)))));
  const shared = scales.map((scale) => scale * shrinking);
  const biases = [sides.found, sides.expected].flatMap((weights) => weights.get(biasOf(giver)) ?? []);
  if (biases.length < 2) return shared;
  const [found, expected] = await Promise.all(
    biases.map(async (bias) => (await readWhole(bias)).slice(-scales.length)),
  );
  return shared.map((scale, row) => {
    const exact = expected[row] / found[row];
    return Math.abs(exact / scale - 1) < BIAS_AGREES ? exact : scale;
  });
}

function withColumnsMultiplied(weight: Weight, scales: Float32Array): Weight {
  const { columns } = weight;
  return withValues(weight, async (firstRow, rowCount) => {
    const values = (await weight.readRows(firstRow, rowCount)).slice();
    for (let start = 0; start < values.length; start += columns) {
      for (let column = 0; column < columns; column++) values[start + column] *= scales[column];
    }
    return values;
  });
}

/** The last values of a vector, or the last rows of a matrix. */
function withOutputsDivided(weight: Weight, scales: Float32Array, offset: number): Weight {
  const { rows, columns } = weight;
  const scaleOf = (output: number, outputs: number): number => scales[output - outputs + scales.length] ?? 1;
  return withValues(weight, async (firstRow, rowCount) => {
    const values = (await weight.readRows(firstRow, rowCount)).slice();
    if (rows === 1) return values.map((value, at) => (value + offset) / scaleOf(at, columns) - offset);
    rowsOf(values, columns).forEach((row, at) => {
      const scale = scaleOf(firstRow + at, rows);
      for (let column = 0; column < columns; column++) row[column] /= scale;
    });
    return values;
  });
}
