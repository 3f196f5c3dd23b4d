import type { ValueOrigin } from '../../config/origins.ts';
import { formatShape } from '../../formats/shape.ts';
import type { Difference, RunComparison } from '../../history/compare-runs.ts';
import { configLedgerOf, ledgerOf, outputOf } from '../../history/run-contents.ts';
import type { Environment, Run } from '../../history/run.ts';
import { LEDGER_COLUMNS, type Ledger, type LedgerComparison, type LedgerRow } from '../../ledger/ledger.ts';
import { isWrongStage } from '../../ledger/model-ledger.ts';
import { excerpt, shorten } from '../../plain-text.ts';
import { describeRate } from '../loops/failure-rate.ts';
import { describeRating, type LoopResult } from '../loops/loop-result.ts';
import type { ShapeStep } from '../tools/shapes.ts';
import type { Traceback } from '../tools/traceback.ts';
import { code, facts, headed, table, tableAround, text, type ReportBlock } from '../../document/document.ts';

// Parts that the report, the window and the command line all show.

const ABSENT = '(none)';

export function describeSystem({ os, adapter, tools }: Environment): string {
  const versions = Object.entries(tools).map(([name, version]) => `${name} ${version}`);
  return [os, adapter, ...versions].filter(Boolean).join('; ');
}

export function ledgerBlocks({ rows }: Ledger, most = Infinity): ReportBlock[] {
  const keys = (Object.keys(LEDGER_COLUMNS) as (keyof LedgerRow)[]).filter((key) => rows.some((row) => row[key]));
  const firstWrong = rows.findIndex(isWrongStage);
  const cells = rows.map((row) => keys.map((key) => row[key]));
  return tableAround(
    keys.map((key) => LEDGER_COLUMNS[key]),
    cells,
    firstWrong < 0 ? null : firstWrong,
    most,
  );
}

export function ledgerComparisonBlocks(
  { names, rows, firstDifference }: LedgerComparison,
  most = Infinity,
): ReportBlock[] {
  const cells = rows.map(({ name, left, right }) => [name, left ?? ABSENT, right ?? ABSENT]);
  const verdict =
    firstDifference === null ? 'The ledgers agree.' : `The first value that differs is ${rows[firstDifference].name}.`;
  return [...text(verdict), ...tableAround(['Name', ...names], cells, firstDifference, most)];
}

export function configLedgerBlocks(origins: readonly ValueOrigin[]): ReportBlock[] {
  const show = (value: unknown): string => shorten(JSON.stringify(value) ?? '', 120);
  const rows = origins.map(({ path, value, source, overrode }) => {
    return [
      path,
      show(value),
      source,
      overrode.map((earlier) => `${show(earlier.value)} (${earlier.source})`).join(', '),
    ];
  });
  return table(['Setting', 'Value', 'Set by', 'Overrode'], rows);
}

export function tracebackBlocks({ message, frames }: Traceback, most = Infinity): ReportBlock[] {
  const rows = frames.map(({ file, line, name }) => [`${file}:${line}`, name]);
  const firstOwn = frames.findIndex(({ isLibrary }) => !isLibrary);
  return [
    ...text(message),
    ...tableAround(['Place, from the failure back', 'In'], rows, firstOwn < 0 ? null : firstOwn, most),
  ];
}

export function shapeBlocks(steps: readonly ShapeStep[]): ReportBlock[] {
  const rows = steps.map(({ text: line, shape, working, problems }, index) => {
    return [
      String(index + 1),
      line,
      shape ? formatShape(shape) : 'cannot be done',
      [...problems, ...working].join('\n'),
    ];
  });
  const firstProblem = steps.findIndex(({ problems }) => problems.length > 0);
  return table(['Step', 'Operation', 'Shape', 'Problems and working'], rows, firstProblem < 0 ? null : firstProblem);
}

export function loopResultBlocks(result: LoopResult): ReportBlock[] {
  return facts({
    Verdict: `${result.verdict}, ${describeRate(result)}`,
    Time: `${result.durationMs} ms a run`,
    'Past the time limit': result.timeouts || null,
    ...Object.fromEntries(describeRating(result.rating)),
  });
}

export function comparisonBlocks(comparison: RunComparison, names: [string, string], most = Infinity): ReportBlock[] {
  const differing = (heading: string, differences: Difference[]): ReportBlock[] => {
    const rows = differences.map(({ key, left, right }) => [key, left ?? ABSENT, right ?? ABSENT]);
    return headed(heading, rows.length > 0 ? tableAround(['Key', ...names], rows, null, most) : text('The same.'));
  };
  const { request, environment, result, output, ledgers } = comparison;
  return [
    ...differing('Request', request),
    ...differing('Environment', environment),
    ...differing('Result', result),
    ...headed(
      `Output, from ${names[0]} (-) to ${names[1]} (+)`,
      code(excerpt(output, Math.min(4 * most, 2000)), 'diff'),
    ),
    ...headed('Ledgers', ledgers ? ledgerComparisonBlocks({ ...ledgers, names }, most) : []),
  ];
}

/** How any kind of run ended. */
export function outcomeBlocks(run: Run, mostOutputLines: number): ReportBlock[] {
  const result = run.result as Partial<LoopResult & { summary: string }> | null;
  return [
    ...facts({ Run: `${run.id} (${run.kind})`, Started: run.startedAt, Status: run.status, Error: run.error?.message }),
    ...(run.kind === 'loop' && result
      ? loopResultBlocks(result as LoopResult)
      : facts({ Verdict: run.verdict, Summary: result?.summary })),
    ...headed('Output', code(excerpt(outputOf(run), mostOutputLines))),
    ...headed('Failing input', code(result?.failingInput)),
  ];
}

/** All of any kind of run. */
export function runBlocks(run: Run): ReportBlock[] {
  const { os, arch, cpu, adapter, folder, tools } = run.environment;
  const ledger = ledgerOf(run);
  return [
    ...outcomeBlocks(run, 2000),
    ...headed('Ledger', ledger ? ledgerBlocks(ledger) : []),
    ...headed('Config ledger', configLedgerBlocks(configLedgerOf(run))),
    ...headed('Request', code(excerpt(JSON.stringify(run.request, null, 2), 200), 'json')),
    ...headed('Environment', facts({ System: `${os}, ${arch}`, CPU: cpu, Adapter: adapter, Folder: folder, ...tools })),
  ];
}
