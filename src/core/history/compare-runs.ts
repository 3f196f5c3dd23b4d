import { createTwoFilesPatch } from 'diff';
import { changedLeaves } from '../ledger/json-leaves.ts';
import { compareLedgers, type LedgerComparison } from '../ledger/ledger.ts';
import { shorten } from '../plain-text.ts';
import { ledgerOf, outputOf, summaryOf } from './run-contents.ts';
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

/** From the first `@@` on. */
export function diffText(left: string, right: string): string {
  if (left === right) return '';
  const patch = createTwoFilesPatch('', '', left, right, '', '', { context: 2, maxEditLength: MOST_DIFF_EDITS });
  return patch?.slice(patch.indexOf('@@')) ?? `The texts differ in more than ${MOST_DIFF_EDITS} lines.\n`;
}

function differences(left: unknown, right: unknown): Difference[] {
  const show = (value: unknown): string | null => {
    if (value === undefined) return null;
    return shorten(typeof value === 'string' ? value : JSON.stringify(value), 600);
  };
  return changedLeaves(left ?? {}, right ?? {}).map((change) => ({
    key: change.keys.join('.'),
    left: show(change.left),
    right: show(change.right),
  }));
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
