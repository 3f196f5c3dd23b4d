import { compareRuns } from '../../core/history/compare-runs.ts';
import { describeBudget, describeDiskUse } from '../../core/history/disk-use.ts';
import type { RunQuery } from '../../core/history/run.ts';
import { comparisonBlocks } from '../../core/investigation/report/blocks.ts';
import { facts, headed, type ReportTarget } from '../../core/document/document.ts';
import { formatBytes } from '../../core/wording.ts';
import { cacheBudget } from '../../main/history/budget.ts';
import { cachedBytes } from '../../main/history/caches.ts';
import { deleteRun, diskUse, reclaim } from '../../main/history/disk-use.ts';
import { openHistory } from '../../main/history/history.ts';
import { withFileStates } from '../../main/history/run-stamps.ts';
import { listInsights } from '../../main/investigation/insights.ts';
import type { ResultOptions } from '../options.ts';
import { EXIT, runCommand } from '../output.ts';
import { columns } from '../text/layout.ts';
import { blocksText } from '../text/blocks.ts';
import { storedRunText } from '../text/stored-run.ts';

const DAY_MS = 24 * 60 * 60 * 1000;

export function list(query: RunQuery): Promise<void> {
  return runCommand(query, async () => {
    const history = openHistory();
    const before = query.before && history.requireSummary(query.before).id;
    const runs = await withFileStates(history, history.listRuns({ ...query, before }));
    const rows = runs.map((run) => [
      run.id,
      run.startedAt.slice(0, 16),
      run.kind,
      `${run.verdict ?? run.status}${run.files === 'changed' ? ' (files changed)' : ''}`,
      run.title,
    ]);
    const use = { cached: await cachedBytes(history), budget: cacheBudget() };
    const footer =
      use.cached > 0 ? `\n\nCopies and caches: ${describeBudget(use)}. See "faultline history usage".` : '';
    return { result: { runs, ...use }, exitCode: EXIT.green, text: () => (columns(rows) || 'No runs.') + footer };
  });
}

export function show(id: string, { export: paths, overwrite, verbose = false }: ResultOptions): Promise<void> {
  const targets = paths?.map((path) => ({ path, overwrite }));
  if (targets) return exportRun(id, targets);
  return runCommand({ run: id }, async () => {
    const history = openHistory();
    const [run] = await withFileStates(history, [history.requireRun(id)]);
    const traces = Object.fromEntries(
      run.traces.map(({ role }) => [role, history.tracePath(run.id, role) ?? 'reclaimed']),
    );
    return { result: run, exitCode: EXIT.green, text: () => storedRunText(run, traces, verbose) };
  });
}

function exportRun(id: string, targets: ReportTarget[]): Promise<void> {
  return runCommand({ run: id }, async (task) => {
    const written = await (await import('../../main/export/export-run.ts')).exportStoredRun(id, targets, task);
    return { result: { written }, exitCode: EXIT.green, text: () => written.map((path) => `Wrote ${path}`).join('\n') };
  });
}

export function compare(first: string, second: string): Promise<void> {
  return runCommand({ first, second }, async () => {
    const result = compareRuns(openHistory().requireRun(first), openHistory().requireRun(second));
    return {
      result,
      exitCode: EXIT.green,
      text: () => blocksText(comparisonBlocks(result, [result.left.id, result.right.id], 40)),
    };
  });
}

export function usage(): Promise<void> {
  return runCommand({}, async () => {
    const result = { folder: openHistory().folder, ...(await diskUse(openHistory())) };
    const lines = { Folder: result.folder, ...describeDiskUse(result) };
    return { result, exitCode: EXIT.green, text: () => blocksText(facts(lines)) };
  });
}

export function remove(run: string): Promise<void> {
  return runCommand({ run }, async () => {
    const deleted = deleteRun(openHistory(), run);
    return { result: { deleted }, exitCode: EXIT.green, text: () => `Deleted run ${deleted}.` };
  });
}

export function reclaimSpace(runsOlderThanDays?: number): Promise<void> {
  return runCommand({ runsOlderThanDays }, async () => {
    const before = runsOlderThanDays
      ? new Date(Math.max(0, Date.now() - runsOlderThanDays * DAY_MS)).toISOString()
      : undefined;
    const freed = await reclaim(before);
    return { result: { freed }, exitCode: EXIT.green, text: () => `Freed ${formatBytes(freed)}.` };
  });
}

export function insights(words: string): Promise<void> {
  return runCommand({ words }, async () => {
    const found = listInsights(openHistory(), words);
    const blocks = found.map(({ id, date, tags, symptom, cause, whyHard, fix }) =>
      headed(
        `${id}  ${date}  ${tags.join(', ')}`,
        facts({ Symptom: symptom, Cause: cause, 'Hard to see': whyHard, Fix: fix }),
      ),
    );
    return {
      result: { insights: found },
      exitCode: EXIT.green,
      text: () => blocksText(...blocks) || 'No insights. Closing an investigation saves one.',
    };
  });
}
