// Names the mistake behind a weight that differs from its source. A mistake is named only if making it on the source
// gives the candidate's values, to within rounding.
import { roundToBf16, roundToF16 } from '../../compute/floats.ts';
import type { MismatchPattern } from '../../formats/finding.ts';
import type { Unpacking } from '../../formats/packed/packing.ts';
import { SEGMENT_VALUES } from '../../formats/scan-values.ts';
import type { Weight } from '../../model/weight.ts';
import { pairedIndex, unpairedIndex } from '../../model/weights/pair-order.ts';
import { WeightDifference } from './difference.ts';
import { gather, slabsOf, tensorLabel } from './matrix.ts';
import { combineRoundings, roundingOf, type Rounding } from './rounding.ts';

export interface Mistake {
  pattern: MismatchPattern;
  /** Follows the tensor's name: "is transposed". */
  what: string;
  remedy: string;
  rank?: number;
  unpacking?: Unpacking;
  /** The candidate with the mistake undone. */
  fixed?: Weight;
}

export interface Suspect {
  candidate: Weight;
  source: Weight;
  rounding: Rounding;
  difference: WeightDifference;
  /** The source's other weights. */
  siblings: Iterable<Weight>;
  /** Set for Q and K, whose rows have two orders. */
  headDim?: number;
}

/** The first bad row of both sides, and a few that follow. */
interface SuspectRows extends Suspect {
  firstRow: number;
  rowCount: number;
  found: Float32Array;
  expected: Float32Array;
}

type Recognizer = (sample: SuspectRows) => Promise<Mistake | null> | Mistake | null;

const SAMPLE_VALUES = 4096;
const TRACED_ROWS = 8;
/** Moving a matrix's values about changes it by far more than this, so the costly searches can be left out below it. */
const LEAST_ERROR_OF_A_MOVE = 0.3;

export async function recognizeMistake(suspect: Suspect): Promise<Mistake | null> {
  const sample = await takeSample(suspect);
  const difference = differenceFrom(sample, sample.expected);
  if (difference.isExplained) return null;
  const recognizers: Recognizer[] = [zeroed, rounded, offset, scaled, otherRopeOrder, reversed];
  if (sample.source.rows === 1 || difference.error > LEAST_ERROR_OF_A_MOVE) {
    recognizers.push(swapped, transposed, movedRows, movedColumns);
  }
  for (const recognize of recognizers) {
    const mistake = await recognize(sample);
    if (mistake) return mistake;
  }
  return null;
}

async function takeSample(suspect: Suspect): Promise<SuspectRows> {
  const { candidate, source, difference, headDim } = suspect;
  const firstBad = difference.badRows[0] ?? 0;
  const firstRow = headDim ? firstBad - (firstBad % headDim) : firstBad;
  const wanted = headDim ?? Math.min(Math.ceil(SAMPLE_VALUES / source.columns), difference.badRowCount || Infinity);
  const rowCount = Math.min(wanted, Math.min(candidate.rows, source.rows) - firstRow);
  const [found, expected] = await Promise.all([candidate, source].map((side) => side.readRows(firstRow, rowCount)));
  return { ...suspect, firstRow, rowCount, found, expected };
}

function differenceFrom(sample: SuspectRows, values: Float32Array, rounding = sample.rounding): WeightDifference {
  return new WeightDifference(rounding).add(sample.found, values, sample.source.columns);
}

function fits(sample: SuspectRows, values: Float32Array, rounding?: Rounding): boolean {
  return differenceFrom(sample, values, rounding).isExplained;
}

function zeroed({ found, difference, source }: SuspectRows): Mistake | null {
  if (!found.subarray(0, source.columns).every((value) => value === 0)) return null;
  const what = difference.candidateEnergy === 0 ? 'was dropped: it holds only zeros' : 'has rows dropped to zeros';
  return { pattern: 'dropped', what, remedy: 'Convert it again, and check that the disk was not full.' };
}

const NARROW_FLOATS = [
  { dtype: 'F16', round: roundToF16, largestError: 2 ** -11 },
  { dtype: 'BF16', round: roundToBf16, largestError: 2 ** -8 },
];

function rounded(sample: SuspectRows): Mistake | null {
  for (const { dtype, round, largestError } of NARROW_FLOATS) {
    if (sample.difference.error > largestError || !fits(sample, sample.expected.map(round))) continue;
    const remedy = 'That rarely matters. To keep full precision, convert straight from the source.';
    return { pattern: 'rounded', what: `was rounded to ${dtype} on the way`, remedy };
  }
  return null;
}

function offset(sample: SuspectRows): Mistake | null {
  const { found, expected } = sample;
  const shift = found.reduce((sum, value, index) => sum + value - expected[index], 0) / found.length;
  const rounding = combineRoundings(sample.rounding, roundingOf('F32', shift));
  const shifted = expected.map((value) => value + shift);
  const explainsMost = 2 * shift * shift * found.length > differenceFrom(sample, expected).errorEnergy;
  if (!explainsMost || !fits(sample, shifted, rounding)) return null;
  if (Math.abs(Math.abs(shift) - 1) > 0.01) {
    return { pattern: 'offset', what: `is offset by ${shift.toPrecision(3)}`, remedy: 'Convert it again.' };
  }
  return {
    pattern: 'offset',
    what: `is offset by one: every value is 1 too ${shift > 0 ? 'high' : 'low'}`,
    remedy: "Gemma's norms multiply by 1 + weight: add that 1 exactly once, in the converter or in the runtime.",
  };
}

function scaled(sample: SuspectRows): Mistake | null {
  const { slope, errorEnergy, sourceEnergy } = differenceFrom(sample, sample.expected);
  const explainsMost = 2 * (slope - 1) ** 2 * sourceEnergy > errorEnergy;
  if (!explainsMost && !sample.difference.isScaled) return null;
  const rounding = combineRoundings(sample.rounding, roundingOf('F32'));
  const multiplied = sample.expected.map((value) => value * slope);
  if (!fits(sample, multiplied, rounding)) return null;
  const remedy = 'Look for a factor that the converter folds in, or for wrong block scales.';
  return { pattern: 'scaled', what: `is scaled by ${slope.toPrecision(3)}`, remedy };
}

function otherRopeOrder(sample: SuspectRows): Mistake | null {
  const { headDim, expected, rowCount } = sample;
  if (rowCount !== headDim) return null;
  const { columns } = sample.source;
  const reordered = (sourceRow: typeof pairedIndex): Float32Array =>
    expected.map((_, index) => expected[sourceRow(Math.floor(index / columns), headDim) * columns + (index % columns)]);
  if (!fits(sample, reordered(unpairedIndex)) && !fits(sample, reordered(pairedIndex))) return null;
  return {
    pattern: 'permuted',
    what: "is permuted: each head's rows are in the other RoPE order",
    remedy: "Reorder Q and K exactly once for GGUF's llama architecture, and never for other architectures or formats.",
  };
}

function reversed(sample: SuspectRows): Mistake | null {
  const { expected, source } = sample;
  const backwards = expected.map((_, index) => expected[index + source.columns - 1 - 2 * (index % source.columns)]);
  if (!fits(sample, backwards)) return null;
  return {
    pattern: 'permuted',
    what: `is reversed: each row is that of the source's ${tensorLabel(source)}, backwards`,
    remedy: "Keep the order: a convolution's last tap is that of the newest token.",
  };
}

async function swapped(sample: SuspectRows): Promise<Mistake | null> {
  const { source, firstRow, rowCount } = sample;
  for (const sibling of sample.siblings) {
    if (sibling === source || sibling.rows !== source.rows || sibling.columns !== source.columns) continue;
    if (!fits(sample, await sibling.readRows(firstRow, rowCount))) continue;
    const what = `is swapped: it holds the source's ${tensorLabel(sibling)}`;
    return { pattern: 'swapped', what, remedy: "Fix the converter's map of tensor names, and convert again." };
  }
  return null;
}

async function transposed(sample: SuspectRows): Promise<Mistake | null> {
  const { rows, columns } = sample.source;
  if (rows === 1) return null;
  const first = sample.firstRow * columns;
  // A transpose under the old shape, or the reverse. For a square matrix they are the same.
  for (const height of new Set([rows, columns])) {
    const width = (rows * columns) / height;
    const indices = Float64Array.from(
      sample.found,
      (_, at) => ((first + at) % height) * width + Math.floor((first + at) / height),
    );
    if (fits(sample, await gather(sample.source, indices))) return TRANSPOSED;
  }
  return null;
}

export const TRANSPOSED: Mistake = {
  pattern: 'transposed',
  what: 'is transposed',
  remedy: "Transpose it exactly once: GPT-2's matrices are stored [in, out], and most others [out, in].",
};

async function movedRows(sample: SuspectRows): Promise<Mistake | null> {
  const { candidate, source, rounding } = sample;
  const { columns } = source;
  const width = Math.min(columns, SEGMENT_VALUES);
  const lost = new Map<number, Float32Array>();
  for (const row of sample.difference.badRows.slice(0, TRACED_ROWS)) {
    lost.set(row, (await candidate.readRows(row, 1)).subarray(0, width));
  }
  const sought = lost.size;
  const moves: { row: number; origin: number }[] = [];
  for (const { firstRow, rowCount } of slabsOf(source.rows, columns)) {
    const slab = await source.readRows(firstRow, rowCount);
    for (const [row, values] of lost) {
      for (let at = 0; at < rowCount && lost.has(row); at++) {
        const other = slab.subarray(at * columns, at * columns + width);
        if (firstRow + at === row || !new WeightDifference(rounding).add(values, other, width).isExplained) continue;
        moves.push({ row, origin: firstRow + at });
        lost.delete(row);
      }
    }
  }
  // A shift leaves one row with no origin.
  if (moves.length < Math.max(2, sought - 1)) return null;
  const { row, origin } = moves.sort((a, b) => a.row - b.row)[0];
  const example = `row ${row} holds the source's row ${origin}`;
  if (Math.abs(origin - row) === 1 && moves.every((move) => move.origin - move.row === origin - row)) {
    const remedy = 'Look for an index that starts at 1, or a row that was added or lost.';
    return { pattern: 'offset', what: `is offset by one row: ${example}`, remedy };
  }
  const remedy = 'Check how the converter splits, joins or reorders this matrix, and the head counts it uses.';
  return { pattern: 'permuted', what: `is permuted: ${example}`, remedy };
}

function movedColumns(sample: SuspectRows): Mistake | null {
  const { columns } = sample.source;
  const [found, expected] = [sample.found, sample.expected].map((values) => values.slice(0, columns).sort());
  const { error, allowance } = new WeightDifference(sample.rounding).add(found, expected, columns);
  // Sorted, any two rows of one distribution are alike to a few percent, so coarse types prove nothing.
  if (error > allowance || allowance > 0.01) return null;
  const remedy = 'Check the order in which the converter packs the values of a row.';
  return { pattern: 'permuted', what: "is permuted: a row holds the source's values in another order", remedy };
}
