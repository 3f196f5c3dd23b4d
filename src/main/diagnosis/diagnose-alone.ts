import { firstNan, needsReference } from '../../core/diagnosis/report/first-nan.ts';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import type { Task } from '../../core/task.ts';
import { sideOf } from './examine-candidate.ts';
import type { Diagnosis } from './examine-sides.ts';
import { readTrace, type Located } from './open-side.ts';

export const NO_REFERENCE = 'no reference';

/** Finds the first NaN of a trace, for which no reference is needed. */
export async function diagnoseAlone(
  candidate: Located,
  { nameMap, prompt, model, control, adapter }: DiagnosisRequest,
  task: Task,
): Promise<Diagnosis> {
  if (candidate.kind === 'model') throw needsReference(`${candidate.name} is a model.`);
  if (model !== undefined || control !== undefined) throw needsReference('--model and --control need a reference.');
  if (adapter !== undefined) throw needsReference('--adapter needs its base as the reference.');
  const trace = await readTrace(candidate, { nameMap, prompt, trustsConventions: true }, task);
  const { result, ...traces } = firstNan(trace, candidate.name);
  const notRun = { engine: null, weights: null };
  return {
    result: {
      ...result,
      control: { verdict: null, explanation: null },
      candidate: sideOf(candidate, trace, notRun),
      reference: sideOf({ kind: 'trace', name: NO_REFERENCE, path: '' }, null, notRun),
    },
    traces,
  };
}
