// Picks the few values of a wrong stage that show its fault, with a tolerance that a correct runtime meets.
import { integers, rootMeanSquare } from '../compute/arrays.ts';
import { rowDistance } from '../diagnosis/judging/distance.ts';
import { rowOfToken } from '../trace/rows.ts';
import type { DenseRecording, Recording } from '../trace/trace.ts';
import { lengthOf, type Span } from './window.ts';

/** Some columns of one token's row. Errors are relative to `expected`. */
export interface ChosenValues {
  token: number;
  columns: Span;
  expected: Float32Array;
  actual: Float32Array;
  error: number;
  tolerance: number;
}

interface WrongStage {
  actual: Recording;
  /** In plain F32. */
  expected: DenseRecording;
  /** What the diagnosis expected, which takes in the runtime's own rounding and choices of experts. */
  replayed: DenseRecording;
  /** The diagnosis's tolerance. */
  allowance: number;
}

/** A few values of one row stray further than a whole tensor does. */
const FEW_VALUES_FACTOR = 2.5;
/** The runtime's rounding may add this many times what it added in the replay. */
const ROUNDING_FACTOR = 3;
/** The first token is taken whose error is this many times its tolerance. Failing that, any that is past it. */
const MARGINS = [3, 1.2];
/** A token with less than this share of the largest error is a poor witness. */
const LEAST_SHARE = 0.1;

/** `sizes` are the numbers of columns to try, the fewest first. Null where none shows the fault. */
export function chooseValues(stage: WrongStage, sizes: number[]): ChosenValues | null {
  const marginOf = ({ error, tolerance }: ChosenValues): number => error / tolerance;
  for (const margin of MARGINS) {
    for (const size of sizes) {
      const shown = stage.actual.rows.flatMap((token) => {
        const [best] = runsOf(stage, token, size).sort((a, b) => marginOf(b) - marginOf(a));
        return best && marginOf(best) >= margin ? [best] : [];
      });
      const largest = shown.reduce((most, { error }) => Math.max(most, error), 0);
      const first = shown.find(({ error }) => error >= LEAST_SHARE * Math.min(largest, 1));
      if (first) return first;
    }
  }
  return null;
}

function runsOf(stage: WrongStage, token: number, size: number): ChosenValues[] {
  const [expectedRow, replayedRow] = [stage.expected, stage.replayed].map((one) => rowOfToken(one, token));
  if (!expectedRow || !replayedRow) return [];
  const rowSize = rootMeanSquare(expectedRow);
  return recordedRuns(stage.actual, token, size).flatMap(({ columns, actual }) => {
    const expected = expectedRow.subarray(...columns);
    const ownSize = rootMeanSquare(expected);
    if (!(ownSize > 0)) return [];
    const distanceTo = (values: Float32Array): number => rowDistance({ token, actual: values, wanted: expected });
    // Noise is that of the row, so it weighs more where these columns are small.
    const noise = FEW_VALUES_FACTOR * stage.allowance * Math.max(1, rowSize / ownSize);
    const tolerance = noise + ROUNDING_FACTOR * distanceTo(replayedRow.subarray(...columns));
    return [{ token, columns, expected, actual, error: distanceTo(actual), tolerance }];
  });
}

/** Aligned runs of `size` columns, or the runs that a log printed. */
function recordedRuns(recording: Recording, token: number, size: number): Pick<ChosenValues, 'columns' | 'actual'>[] {
  if (recording.kind === 'dense') {
    const row = rowOfToken(recording, token) as Float32Array;
    return integers(0, row.length - 1, size).map((first) => {
      const columns: Span = [first, Math.min(first + size, row.length)];
      return { columns, actual: row.subarray(...columns) };
    });
  }
  const printed = new Map(recording.samples.filter((one) => one.token === token).map(({ dim, value }) => [dim, value]));
  const starts = [...printed.keys()].filter((dim) => !printed.has(dim - 1));
  return starts.map((first) => {
    const columns: Span = [first, first + 1];
    while (printed.has(columns[1])) columns[1]++;
    const actual = Float32Array.from({ length: lengthOf(columns) }, (_, index) => printed.get(first + index) as number);
    return { columns, actual };
  });
}
