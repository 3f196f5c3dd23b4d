// A stage that raises no alarm is right only where a fault would have shown. Under wide tolerances that may not be so.
import { rootMeanSquare } from '../../compute/arrays.ts';
import { rowOfToken } from '../../trace/rows.ts';
import type { DenseRecording, Recording } from '../../trace/trace.ts';
import { NON_FINITE_ERROR } from '../result.ts';
import { sharedRows } from './distance.ts';

/** A stage is right only where a fault of this relative size is ruled out. */
export const VERIFIED_FAULT = 0.1;

/** A fault and the noise may cancel by about this much. */
const LEAST_MARGIN = 1.1;
/** A sum or a spread shows a fault only roughly. */
const STATISTICS_MARGIN = 5;

/**
 * The largest relative fault that could be in the recording. Noise is independent of a fault, and so adds to it: the
 * fault is no larger than the whole error, as far as the recorded values measure that. `allowance` stands in where
 * the recording holds only statistics.
 */
export function faultBound(recording: Recording, expected: DenseRecording, allowance: number): number {
  const rows = sharedRows(recording, expected);
  if (rows.length === 0) return STATISTICS_MARGIN * allowance;
  // Both sums are relative to each row's size.
  let errorSquares = 0;
  let sampledSquares = 0;
  let count = 0;
  for (const { token, actual, wanted } of rows) {
    let errors = 0;
    let sizes = 0;
    for (let dim = 0; dim < wanted.length; dim++) {
      const error = actual[dim] - wanted[dim];
      // In a stage without an alarm, both sides overflow there.
      if (!Number.isFinite(error)) continue;
      errors += error * error;
      sizes += wanted[dim] * wanted[dim];
    }
    const rowSquare =
      recording.kind === 'dense'
        ? sizes / wanted.length
        : rootMeanSquare(rowOfToken(expected, token) as Float32Array) ** 2;
    errorSquares += errors / rowSquare || 0;
    sampledSquares += sizes / rowSquare || wanted.length;
    count += wanted.length;
  }
  // Samples may be smaller than their row's typical value, and a scale moves them that much less.
  const error = Math.sqrt(errorSquares / Math.min(count, sampledSquares));
  return Math.min(error * Math.max(LEAST_MARGIN, 1 + 4 / Math.sqrt(count)), NON_FINITE_ERROR);
}

/** The status of a stage that raises no alarm. */
export function quietStatus({ bound }: { bound: number }): 'match' | 'unverified' {
  return bound < VERIFIED_FAULT ? 'match' : 'unverified';
}
