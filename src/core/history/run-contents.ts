import type { ValueOrigin } from '../config/origins.ts';
import { DIAGNOSIS_RUN, type DiagnosisResult } from '../diagnosis/result.ts';
import { valueAt } from '../formats/json.ts';
import type { CheckResult } from '../integrity/check-result.ts';
import { ledgerFromLog, type Ledger } from '../ledger/ledger.ts';
import { modelLedger } from '../ledger/model-ledger.ts';
import type { Run, RunSummary } from './run.ts';

// What can be read from a stored run, whichever command made it.

export function diagnosisOf(run: Run): DiagnosisResult | null {
  return run.kind === DIAGNOSIS_RUN && run.result ? (run.result as DiagnosisResult) : null;
}

export function checkOf(run: Run): CheckResult | null {
  return run.kind === 'check' && run.result ? (run.result as CheckResult) : null;
}

export function outputOf(run: Run): string {
  const output = valueAt(run.result, ['output']);
  return typeof output === 'string' ? output : '';
}

/** Filled by a model run itself, or by a loop's tagged log lines. */
export function ledgerOf(run: Run): Ledger | null {
  const diagnosis = diagnosisOf(run);
  const rows = diagnosis ? modelLedger(diagnosis) : ledgerFromLog(outputOf(run));
  return rows.length > 0 ? { name: `${run.kind} ${run.id} (${run.verdict})`, rows } : null;
}

/** For each value of a run's resolved config, the layer that set it. Empty where the run had none. */
export function configLedgerOf(run: Run): ValueOrigin[] {
  const origins = valueAt(run.result, ['origins']);
  return Array.isArray(origins) ? (origins as ValueOrigin[]) : [];
}

export function summaryOf({ id, kind, title, status, verdict, startedAt, finishedAt }: Run): RunSummary {
  return { id, kind, title, status, verdict, startedAt, finishedAt };
}
