import type { Finding } from '../integrity/finding.ts';
import type { Step } from '../trace/boundaries.ts';
import type { DenseRecording, Recording, Trace } from '../trace/trace.ts';
import type { Rung } from './ladder/ladder.ts';
import { NON_FINITE_ERROR, type Cause, type CauseId, type DiagnosisResult } from './result.ts';
import { rowOf, rowOfToken } from './ladder/rows.ts';
import type { SamplingVerdict } from './sampling/judge-sampling.ts';
import type { TokenVerdict } from './tokens/judge-tokens.ts';

/** All that was measured, before any conclusion is drawn from it. */
export interface Observations extends Pick<DiagnosisResult, 'tokens' | 'quality' | 'headroom' | 'shape' | 'warnings'> {
  tokenVerdict: TokenVerdict | null;
  /** Every step that could have been recorded, in ladder order. */
  steps: { name: string; step: Step; layer: number | null; width: number }[];
  recordings: ReadonlyMap<string, Recording>;
  rungs: Rung[];
  /** By name: the distance from the reference's own run. */
  totalErrors: ReadonlyMap<string, number>;
  sampling: SamplingVerdict;
  causes: Cause[];
  findings: Finding[];
  /** Whether the errors among the findings still hold for the run: no runtime patch has worked around them. */
  findingsApply: boolean;
  /** Whether the candidate's own files, run soundly, give its first divergence. Null where they are not at hand. */
  filesExplainIt: boolean | null;
  /** Why a trace that raises no alarm is still no match. */
  doubt: string | null;
  skipped: string[];
  untestedCauses: CauseId[];
}

/** A diagnosis before the sides and the control are known, with the tensors behind it. */
export interface Examination {
  result: Omit<DiagnosisResult, 'candidate' | 'reference' | 'control'>;
  candidate: Trace;
  expected: Trace;
  reference: Trace;
}

/** Each value of `recording` beside the same value of `other`, where that has it. */
export function visitShared(
  recording: Recording,
  other: DenseRecording,
  visit: (token: number, actual: Float32Array, wanted: Float32Array) => void,
): void {
  const samples = recording.kind === 'sampled' ? Map.groupBy(recording.samples, ({ token }) => token) : null;
  recording.rows.forEach((token, index) => {
    const wanted = rowOfToken(other, token);
    if (!wanted) return;
    if (recording.kind === 'dense') {
      const width = Math.min(recording.width, other.width);
      visit(token, rowOf(recording, index).subarray(0, width), wanted.subarray(0, width));
      return;
    }
    const own = (samples?.get(token) ?? []).filter(({ dim }) => dim < other.width);
    const pick = (value: (sample: (typeof own)[number]) => number): Float32Array => Float32Array.from(own, value);
    if (own.length > 0)
      visit(
        token,
        pick(({ value }) => value),
        pick(({ dim }) => wanted[dim]),
      );
  });
}

/** |actual - wanted| / |wanted|. */
export function rowDistance(actual: Float32Array, wanted: Float32Array): number {
  let [errorSquares, sizeSquares] = [0, 0];
  for (let dim = 0; dim < wanted.length; dim++) {
    errorSquares += (actual[dim] - wanted[dim]) * (actual[dim] - wanted[dim]);
    sizeSquares += wanted[dim] * wanted[dim];
  }
  const distance = errorSquares === 0 ? 0 : Math.sqrt(errorSquares / sizeSquares);
  return distance < NON_FINITE_ERROR ? distance : NON_FINITE_ERROR;
}

/** The RMS of the shared rows' relative errors. Null where they share none. */
export function distanceBetween(recording: Recording, other: DenseRecording): number | null {
  const rows: number[] = [];
  visitShared(recording, other, (_, actual, wanted) => rows.push(rowDistance(actual, wanted)));
  if (rows.includes(NON_FINITE_ERROR)) return NON_FINITE_ERROR;
  return rows.length > 0 ? Math.sqrt(rows.reduce((sum, error) => sum + error * error, 0) / rows.length) : null;
}
