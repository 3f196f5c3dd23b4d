import { relativeError } from '../diagnosis/labels.ts';
import type { DiagnosisResult, StageResult } from '../diagnosis/result.ts';
import { count, numbered, percent } from '../wording.ts';

/** The arguments of `faultline reduce`. */
export interface ReduceRequest {
  /** A diagnosis's ID in history, the start of one, or `last`. */
  run: string;
  out: string;
  /** Whether to write a cut-down model too. */
  model?: boolean;
  overwrite?: boolean;
}

export interface CutDownModel {
  /** Of its file or folder, in `out`. */
  name: string;
  /** The same of the reference, cut alike. It is written only for a fault in the files, which shows against nothing else. */
  reference: string | null;
  bytes: number;
  originalBytes: number;
  /** The original's layers that it keeps. */
  layers: number[];
  vocabSize: number;
  /** Of the diagnosis that shows it still to fail. */
  summary: string;
}

export interface ReduceResult {
  runId: string;
  out: string;
  files: { name: string; bytes: number }[];
  /** The first wrong stage, and the operations that lead to it. */
  stage: string;
  operations: string[];
  /** The values that are compared: one token's, in the columns [first, end). */
  token: number;
  columns: [number, number];
  error: number;
  tolerance: number;
  model: CutDownModel | null;
}

/** Undefined where no operation is at fault, as with a tokenizer, or none was seen, as on a server. */
export function reducibleStage({ stages, server, reference }: DiagnosisResult): StageResult | undefined {
  return server || reference.kind !== 'model' ? undefined : stages.find(({ status }) => status === 'diverged');
}

export function describeReduction({ stage, token, columns, error, tolerance, model }: ReduceResult): string[] {
  const values = `${count(columns[1] - columns[0], 'value')} of token ${token}`;
  const shown = `In ${stage}, ${values} are off by ${relativeError(error)}, with a tolerance of ${relativeError(tolerance)}.`;
  if (!model) return [shown];
  const kept = `${numbered('layer', model.layers)} and a vocabulary of ${count(model.vocabSize, 'token')}`;
  const share = percent(model.bytes / model.originalBytes);
  return [shown, `The cut-down model keeps ${kept}, is ${share} of the original, and fails in the same way.`];
}
