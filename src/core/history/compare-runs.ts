import { createTwoFilesPatch } from 'diff';
import { isRecord } from '../formats/json.ts';
import { changedLeaves } from '../formats/json-leaves.ts';
import { compareLedgers, type LedgerComparison } from '../ledger/ledger.ts';
import { shorten } from '../plain-text.ts';
import { count } from '../wording.ts';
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
const MOST_ROWS_OF_A_LIST = 20;
/** In characters. */
const LONGEST_CELL = 600;
/** Compared as text or as ledgers instead, or different in any two runs. */
const UNLISTED_RESULTS = ['output', 'stages', 'tokens', 'runId', 'modelRunId', 'failureRate', 'origins', 'reportInfo'];

/** From the first `@@` on. */
export function diffText(left: string, right: string): string {
  if (left === right) return '';
  const patch = createTwoFilesPatch('', '', left, right, '', '', { context: 2, maxEditLength: MOST_DIFF_EDITS });
  return patch?.slice(patch.indexOf('@@')) ?? `The texts differ in more than ${MOST_DIFF_EDITS} lines.\n`;
}

/** With each list that would not fit a cell turned into an object, so that its items are compared one by one. */
function itemized(value: unknown): unknown {
  const isList = Array.isArray(value);
  if (isList && value.length === 0) return undefined;
  const isShort = isList && !value.some(isRecord) && JSON.stringify(value).length <= LONGEST_CELL;
  if (isShort || !(isList || isRecord(value))) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, itemized(item)]));
}

function differences(left: unknown, right: unknown): Difference[] {
  const show = (value: unknown): string | null => {
    if (value === undefined) return null;
    return shorten(typeof value === 'string' ? value : JSON.stringify(value), LONGEST_CELL);
  };
  const all = changedLeaves(itemized(left) ?? {}, itemized(right) ?? {}).map((change) => ({
    key: change.keys.join('.'),
    left: show(change.left),
    right: show(change.right),
  }));
  const byList = Map.groupBy(all, ({ key }) => key.replace(/\.\d+(\..*)?$/, ''));
  return [...byList].flatMap(([key, rows]) => {
    if (rows.length <= MOST_ROWS_OF_A_LIST) return rows;
    const rest = count(rows.length - MOST_ROWS_OF_A_LIST, 'more difference');
    return [...rows.slice(0, MOST_ROWS_OF_A_LIST), { key: `${key}.…`, left: rest, right: rest }];
  });
}

function listedPartOf({ result }: Run): unknown {
  if (!isRecord(result)) return result;
  return Object.fromEntries(Object.entries(result).filter(([key]) => !UNLISTED_RESULTS.includes(key)));
}

export function compareRuns(left: Run, right: Run): RunComparison {
  const [leftLedger, rightLedger] = [ledgerOf(left), ledgerOf(right)];
  return {
    left: summaryOf(left),
    right: summaryOf(right),
    request: differences(left.request, right.request),
    environment: differences(left.environment, right.environment),
    result: differences(listedPartOf(left), listedPartOf(right)),
    output: diffText(outputOf(left), outputOf(right)),
    ledgers: leftLedger && rightLedger && compareLedgers(leftLedger, rightLedger),
  };
}
