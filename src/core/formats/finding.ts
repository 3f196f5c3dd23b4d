import type { Unpacking } from './packed/packing.ts';

export type FindingCode =
  | 'truncated'
  | 'missing-shard'
  | 'stray-shard'
  | 'lfs-pointer'
  | 'not-a-model-file'
  | 'hash-mismatch'
  | 'zero-filled'
  | 'non-finite'
  | 'outlier'
  | 'overlap'
  | 'missing-tensor'
  | 'shape-mismatch'
  | 'interrupted-conversion'
  | 'weight-mismatch'
  | 'setting-mismatch'
  | 'tokenizer-mismatch'
  | 'unverified-conversion'
  | 'quantization-loss'
  | 'f16-range'
  | 'missing-manifest'
  | 'unreadable-type'
  | 'unreadable-hash'
  | 'not-compared';

export type MismatchPattern =
  | 'transposed'
  | 'permuted'
  | 'swapped'
  | 'offset'
  | 'dropped'
  | 'scaled'
  | 'rounded'
  | 'quantized'
  | 'packing'
  | 'calibrated'
  | 'rescaled'
  | 'low-rank'
  | 'adapter-scale'
  | 'adapter-missing';

export interface Finding {
  code: FindingCode;
  /** Any `error` makes the artifact damaged. */
  severity: 'error' | 'warning' | 'info';
  /** Set on a warning about something that was given and could not be judged. It forbids the verdict `intact`. */
  inconclusive?: true;
  /** What is wrong, and what to do next. */
  message: string;
  file?: string;
  /** The tensor's name in the file. */
  tensor?: string;
  /** Its name in the model (`layers.0.q_proj.weight`), on `weight-mismatch`. */
  weight?: string;
  /** What was done to the weight, where that was recognized. */
  pattern?: MismatchPattern;
  /** With the pattern `low-rank`: about the rank of the difference from the source. */
  rank?: number;
  /** With the pattern `packing`: how the weight must be read to give the source's values. */
  unpacking?: Unpacking;
  /** The path in the ModelSpec (`rope.theta`), on `setting-mismatch`. */
  setting?: string;
}

export function errorsIn(findings: readonly Finding[]): Finding[] {
  return findings.filter(({ severity }) => severity === 'error');
}

export function hasErrors(findings: readonly Finding[]): boolean {
  return errorsIn(findings).length > 0;
}

/** `message` says what could not be judged, and what to give so that it can be. */
export function openQuestion(code: FindingCode, message: string, file?: string): Finding {
  return { code, severity: 'warning', inconclusive: true, message, file };
}

export function openQuestions(findings: readonly Finding[]): Finding[] {
  return findings.filter(({ inconclusive }) => inconclusive);
}

const SEVERITIES: Finding['severity'][] = ['error', 'warning', 'info'];

/** The gravest first, and otherwise as they came. */
export function orderFindings(findings: readonly Finding[]): Finding[] {
  return findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}
