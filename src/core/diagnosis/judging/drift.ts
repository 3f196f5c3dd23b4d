// Rounding has no direction. So the part of an error that lies along the right values (a scale), or is the same in
// every value (an offset), shows far below the noise.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { rowOf } from '../../trace/rows.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import type { Yardstick } from './measure.ts';

const KINDS = ['scale', 'offset'] as const;
type Kind = (typeof KINDS)[number];

export interface Drift {
  /** Only one expert's can be a `scatter`: an error in no one direction. */
  kind: Kind | 'scatter';
  /** Relative to the right values, with its sign. */
  size: number;
  allowance: number;
  /** The misfit that is left without it. */
  scatter: number;
  /** Where it is one expert's and not the whole tensor's: which, and the first token that chose it. */
  of?: { expert: number; token: number };
}

/** How many times more of the noise lies in each direction than in a random one. At least 1. */
export type Leaning = Record<Kind, number>;

/** In standard deviations. A few samples give only a rough one. */
const LIMITS = { dense: 5, sampled: 7 };
/** Rows share their weights' errors, so however many there are, they count as at most this many. */
export const MOST_INDEPENDENT_ROWS = 8;
/** The noise is taken to be at least this share of the simulated, whatever the scatter is. */
export const LEAST_SCATTER = 0.3;

/** Sums over one row, with every value in units of its noise. `along` is the error times the direction. */
interface RowSums {
  count: number;
  errorSquares: number;
  wantedSquares: number;
  along: Record<Kind, number>;
}

/** A row's recorded values beside the expected ones, in units of `noise`. */
interface PairedRow {
  actual: Float32Array;
  wanted: Float32Array;
  noise: number;
}

/** `drawn` stands in for the recording's own values, and is laid out as `expected` is. */
function pairRows(
  recording: Recording,
  expected: DenseRecording,
  yardstick: Yardstick,
  drawn?: Float32Array,
): PairedRow[] {
  const samplesByToken = Map.groupBy(recording.kind === 'sampled' ? recording.samples : [], ({ token }) => token);
  const indexOf = new Map(expected.rows.map((token, index) => [token, index]));
  return recording.rows.flatMap((token, index) => {
    const at = indexOf.get(token) as number;
    const wanted = rowOf(expected, at);
    const standIn = drawn && rowOf({ values: drawn, width: expected.width }, at);
    const noise = yardstick.byToken.get(token) as number;
    if (recording.kind === 'dense') {
      return [{ actual: standIn ?? rowOf(recording, index), wanted: wanted.subarray(0, recording.width), noise }];
    }
    const samples = samplesByToken.get(token) ?? [];
    const noiseAt = (dim: number): number =>
      Math.hypot(noise * (yardstick.byDimension?.[dim] ?? 1), recording.resolution);
    const row = {
      actual: Float32Array.from(samples, ({ dim, value }) => (standIn?.[dim] ?? value) / noiseAt(dim)),
      wanted: Float32Array.from(samples, ({ dim }) => wanted[dim] / noiseAt(dim)),
      noise: 1,
    };
    return samples.length > 0 ? [row] : [];
  });
}

function sumsOf({ actual, wanted, noise }: PairedRow): RowSums {
  let errors = 0;
  let errorSquares = 0;
  let wantedSquares = 0;
  let products = 0;
  for (let dim = 0; dim < wanted.length; dim++) {
    const error = actual[dim] - wanted[dim];
    errors += error;
    errorSquares += error * error;
    wantedSquares += wanted[dim] * wanted[dim];
    products += error * wanted[dim];
  }
  const unit = noise * noise;
  const size = Math.sqrt(wantedSquares / wanted.length);
  return {
    count: wanted.length,
    errorSquares: errorSquares / unit,
    wantedSquares: wantedSquares / unit,
    along: { scale: products / unit, offset: (errors * size) / unit },
  };
}

/** A row of zeros, or one that is not finite, has no direction. */
function usableSums(rows: PairedRow[]): RowSums[] {
  return rows
    .map(sumsOf)
    .filter((row) => Number.isFinite(row.errorSquares + row.wantedSquares) && row.wantedSquares > 0);
}

function total(rows: RowSums[], part: (row: RowSums) => number): number {
  return rows.reduce((sum, row) => sum + part(row), 0);
}

/** `draws` are the expected values with simulated rounding. */
export function leaningOf(
  recording: Recording,
  expected: DenseRecording,
  yardstick: Yardstick,
  draws: Float32Array[],
): Leaning {
  const rows = draws.flatMap((drawn) => usableSums(pairRows(recording, expected, yardstick, drawn)));
  const squares = total(rows, (row) => row.wantedSquares);
  const towards = (kind: Kind): number =>
    Math.max(1, Math.sqrt(total(rows, (row) => row.along[kind] ** 2) / squares) || 1);
  return { scale: towards('scale'), offset: towards('offset') };
}

/** Rows that point the same way have the same error. */
function independentRows(expected: DenseRecording): number {
  const { rows, width } = expected;
  const together = new Float64Array(width);
  for (let index = 0; index < rows.length; index++) {
    const row = rowOf(expected, index);
    const size = rootMeanSquare(row);
    if (size > 0 && size < Infinity) for (let dim = 0; dim < width; dim++) together[dim] += row[dim] / size;
  }
  return Math.min(MOST_INDEPENDENT_ROWS, (rows.length / rootMeanSquare(together)) ** 2);
}

/**
 * The scale or offset, whichever is nearer its allowance. `floor` is what a correct runtime may be off by in one
 * direction, as when it rounds a constant. Null where nothing can be measured.
 */
export function measureDrift(
  recording: Recording,
  expected: DenseRecording,
  yardstick: Yardstick,
  { leaning, floor }: { leaning: Leaning; floor: number },
): Drift | null {
  const rows = usableSums(pairRows(recording, expected, yardstick));
  if (rows.length === 0) return null;
  const count = total(rows, (row) => row.count);
  const squares = total(rows, (row) => row.wantedSquares);
  const errorSquares = total(rows, (row) => row.errorSquares);
  const independent = { scale: Math.min(rows.length, independentRows(expected)), offset: 1 };

  const drifts = KINDS.map((kind): Drift => {
    const size = total(rows, (row) => row.along[kind]) / squares;
    const scatter = Math.sqrt(Math.max(0, errorSquares - size * size * squares) / count);
    const noise = Math.max(scatter, LEAST_SCATTER);
    const deviation = noise * leaning[kind] * Math.sqrt(rows.length / independent[kind] / squares);
    // Noise of relative size n does have one direction: a norm, or a fitted quantization, shrinks values by up to n^2.
    const shrinkage = kind === 'scale' ? (noise * noise * count) / squares : 0;
    return { kind, size, scatter, allowance: LIMITS[recording.kind] * deviation + shrinkage + floor };
  });
  return drifts.reduce((worst, drift) => (driftRatio(drift) > driftRatio(worst) ? drift : worst));
}

export function driftRatio(drift: Pick<Drift, 'size' | 'allowance'> | null): number {
  return drift ? Math.abs(drift.size) / drift.allowance : 0;
}
