import type { CauseId } from '../../src/core/diagnosis/cause-ids.ts';
import type { DiagnosisResult } from '../../src/core/diagnosis/result.ts';
import { runFaultline } from './processes.ts';
import type { Bench } from './row.ts';

export const MOST_MEGABYTES = 1500;

export const isMatch = (result: DiagnosisResult) => result.verdict === 'match';

export function names(id: CauseId, layer: number) {
  return ({ causes: [cause] }: DiagnosisResult) => cause?.confirmed && cause.id === id && cause.layer === layer;
}

/** On the CPU alone, so that the figures do not depend on a GPU. */
export function runDiagnose(bench: Bench, [candidate, reference]: string[], options: string[], isRight = isMatch) {
  return runFaultline(bench, ['diagnose', candidate, '--reference', reference, '--engine', 'cpu', ...options], isRight);
}
