// Recognizes a matrix that was quantized and then stored in a finer type, whatever the quantizer. Among values that
// share a scale, rounding makes some equal and never changes their order. Noise, training and damage all change it.
import { dot, energyOf, rowsOf, upperMedian } from '../../compute/arrays.ts';
import type { SampledRows } from './sample-rows.ts';
import type { Rounding } from './rounding.ts';

/** Every quantizer's groups are whole runs of this many values of a row. */
const RUN_VALUES = 16;
const PAIRS_A_VALUE = (RUN_VALUES - 1) / 2;
/** Relative RMS errors: below that of 8 bits, and above that of 2. */
const ERROR_RANGE = { least: 0.003, most: 0.55 };
/** A few sampled rows may be damaged. The whole matrix is measured afterwards. */
const ORDERED_SHARE = 0.9;
/** Rounding to a grid ties about as large a share of pairs as its relative error. */
const FEWEST_TIES = 0.3;
/** Clipping and pruning keep the order too, but leave many values as they were. */
const MOVED_SHARE = 0.6;
/** Of the RMS error: as for the block types, over a tensor and over a segment. */
const MARGIN = { tensor: 1.5, segment: 3 };

interface RowFit {
  energy: number;
  errorEnergy: number;
  errorSum: number;
  largestError: number;
  peak: number;
  moved: number;
  ties: number;
}

/** The rounding that the sampled rows have been through. Null where they differ in any other way than by that and a scale. */
export function fitUnstatedRounding(sample: SampledRows): Rounding | null {
  const rows = orderedRows(sample);
  if (!rows) return null;

  const total = (key: keyof RowFit): number => rows.reduce((sum, row) => sum + row[key], 0);
  const values = rows.length * sample.columns;
  const error = Math.sqrt(total('errorEnergy') / total('energy'));
  const isRounded =
    error >= ERROR_RANGE.least &&
    error <= ERROR_RANGE.most &&
    total('ties') >= FEWEST_TIES * error * PAIRS_A_VALUE * values &&
    total('moved') >= MOVED_SHARE * values &&
    // Rounding has no direction.
    total('errorSum') ** 2 / values < 0.1 * total('errorEnergy');
  return isRounded ? roundingLike(rows, error) : null;
}

export function keepsOrder(sample: SampledRows): boolean {
  return orderedRows(sample) !== null;
}

/** Null unless nearly all rows keep their order. */
function orderedRows({ found, expected, columns, rowCount }: SampledRows): RowFit[] | null {
  const slope = dot(found, expected) / energyOf(expected);
  const sourceRows = rowsOf(expected, columns);
  const rows = rowsOf(found, columns).flatMap((row, index) => fitRow(row, sourceRows[index], slope) ?? []);
  return rows.length < ORDERED_SHARE * rowCount ? null : rows;
}

function roundingLike(rows: RowFit[], error: number): Rounding {
  const allowed = (energy: number): number => (MARGIN.tensor * error) ** 2 * energy;
  // A step follows the row's largest value, or else is the same for the whole matrix.
  const peakShare = Math.min(0.7, 2.5 * upperMedian(rows.map(({ largestError, peak }) => largestError / (peak || 1))));
  const fixedError = 1.5 * upperMedian(rows.map(({ largestError }) => largestError));
  return {
    allowed,
    judge(values) {
      const energy = energyOf(values);
      return { allowed: allowed(energy), limit: Math.min((MARGIN.segment * error) ** 2, 0.9) * energy };
    },
    excusesRow(found, expected) {
      const row = fitRow(found, expected, 1);
      return row !== null && row.largestError <= Math.max(peakShare * row.peak, fixedError);
    },
  };
}

/** Null where two values of a run have changed order. */
function fitRow(found: Float32Array, expected: Float32Array, slope: number): RowFit | null {
  const fit: RowFit = { energy: 0, errorEnergy: 0, errorSum: 0, largestError: 0, peak: 0, moved: 0, ties: 0 };
  for (let at = 0; at < found.length; at++) {
    for (let other = at - (at % RUN_VALUES); other < at; other++) {
      const foundStep = found[at] - found[other];
      const expectedStep = expected[at] - expected[other];
      if (!(foundStep * expectedStep >= 0)) return null;
      if ((foundStep === 0) !== (expectedStep === 0)) fit.ties++;
    }
    const error = found[at] - slope * expected[at];
    fit.energy += expected[at] ** 2;
    fit.errorEnergy += error ** 2;
    fit.errorSum += error;
    fit.largestError = Math.max(fit.largestError, Math.abs(error));
    fit.peak = Math.max(fit.peak, Math.abs(expected[at]));
    if (found[at] !== expected[at]) fit.moved++;
  }
  return fit;
}

/** On Gaussian weights, 4 bits lose about 9%, and each further bit halves that. Nothing uses 7, and BF16 coarsens 8 that much. */
export function bitsOfError(error: number): number {
  const bits = Math.max(2, Math.round(4 - Math.log2(error / 0.09)));
  return bits > 6 ? 8 : bits;
}
