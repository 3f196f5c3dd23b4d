import { createTwoFilesPatch } from 'diff';
import { valueAt } from '../config/json.ts';
import type { ValueOrigin } from '../config/origins.ts';
import type { DiagnosisResult } from '../diagnosis/result.ts';
import { changedLeaves } from '../investigation/tools/json-leaves.ts';
import { compareLedgers, ledgerFromLog, type Ledger, type LedgerComparison } from '../investigation/tools/ledger.ts';
import { modelLedger } from '../investigation/tools/model-ledger.ts';
import { shorten } from '../investigation/tools/plain-text.ts';
import type { Run, RunSummary } from './run.ts';

/** A side is null where that run has no such value. */
export interface Difference {
  key: string;
  left: string | null;
  right: string | null;
}

export interface RunComparison {
  left: RunSummary;
  right: RunSummary;
  request: Difference[];
  environment: Difference[];
  result: Difference[];
  /** A unified diff; empty where the outputs are the same. */
  output: string;
  /** Null unless both runs have a ledger. */
  ledgers: LedgerComparison | null;
}

const MOST_DIFF_EDITS = 2000;
/** Compared as text or as ledgers instead, or different in any two runs. */
const UNLISTED_RESULTS = ['output', 'stages', 'tokens', 'runId', 'modelRunId', 'failureRate', 'origins', 'reportInfo'];

export function diagnosisOf(run: Run): DiagnosisResult | null {
  return run.kind === 'diagnose' && run.result ? (run.result as DiagnosisResult) : null;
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

/** From the first `@@` on. */
export function diffText(left: string, right: string): string {
  if (left === right) return '';
  const patch = createTwoFilesPatch('', '', left, right, '', '', { context: 2, maxEditLength: MOST_DIFF_EDITS });
  return patch?.slice(patch.indexOf('@@')) ?? `The texts differ in more than ${MOST_DIFF_EDITS} lines.\n`;
}

function differences(left: unknown, right: unknown): Difference[] {
  const show = (value: unknown): string | null =>
    value === undefined ? null : shorten(typeof value === 'string' ? value : JSON.stringify(value), 600);
  return changedLeaves(left ?? {}, right ?? {}).map((change) => ({
    key: change.keys.join('.'),
    left: show(change.left),
    right: show(change.right),
  }));
}

export function summaryOf({ id, kind, title, status, verdict, startedAt, finishedAt }: Run): RunSummary {
  return { id, kind, title, status, verdict, startedAt, finishedAt };
}

export function compareRuns(left: Run, right: Run): RunComparison {
  const [leftLedger, rightLedger] = [ledgerOf(left), ledgerOf(right)];
  return {
    left: summaryOf(left),
    right: summaryOf(right),
    request: differences(left.request, right.request),
    environment: differences(left.environment, right.environment),
    result: differences(left.result, right.result).filter(({ key }) => !UNLISTED_RESULTS.includes(key.split('.')[0])),
    output: diffText(outputOf(left), outputOf(right)),
    ledgers: leftLedger && rightLedger && compareLedgers(leftLedger, rightLedger),
  };
}
