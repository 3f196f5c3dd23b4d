import { statSync } from 'node:fs';
import type { DiskUse } from '../../core/history/run.ts';
import { advance, type Task } from '../../core/task.ts';
import { openHistory, type History } from './history.ts';

const NOT_IN_AN_INVESTIGATION = "id NOT IN (SELECT run_id FROM investigation_runs) AND status != 'running'";

function reclaimableTraces(history: History): ReturnType<History['traces']['list']> {
  const held = history.database.all<{ hash: string }>(
    'SELECT DISTINCT hash FROM run_traces JOIN investigation_runs USING (run_id)',
  );
  const hashes = new Set(held.map(({ hash }) => hash));
  return history.traces.list().filter(({ hash }) => !hashes.has(hash));
}

function totalSize(files: readonly { size: number }[]): number {
  return files.reduce((sum, file) => sum + file.size, 0);
}

export function diskUse(history: History): DiskUse {
  const traces = history.traces.list();
  const databaseFiles = ['', '-wal'].flatMap(
    (suffix) => statSync(history.database.path + suffix, { throwIfNoEntry: false }) ?? [],
  );
  return {
    runs: history.database.get<{ count: number }>('SELECT count(*) AS count FROM runs')?.count ?? 0,
    database: totalSize(databaseFiles),
    traces: totalSize(traces),
    traceFiles: traces.length,
    reclaimable: totalSize(reclaimableTraces(history)),
  };
}

/**
 * Removes the traces that no investigation holds; their runs keep their results. With `runsBefore` (an ISO date), also
 * the older runs that none holds. Returns the bytes freed.
 */
export async function reclaim(runsBefore?: string, task: Task = {}): Promise<number> {
  const history = openHistory();
  const before = diskUse(history);
  const { database } = history;
  advance(task, { label: 'Deleting traces' });
  const removedRuns = database.write(() => {
    for (const file of reclaimableTraces(history)) file.remove();
    if (!runsBefore) return 0;
    const count = database.run(`DELETE FROM runs WHERE started_at < ? AND ${NOT_IN_AN_INVESTIGATION}`, runsBefore);
    database.run('DELETE FROM environments WHERE hash NOT IN (SELECT environment FROM run_details)');
    return count;
  });
  if (removedRuns > 0) {
    database.run('VACUUM');
    database.emptyLog();
  }
  const after = diskUse(history);
  return Math.max(0, before.database + before.traces - after.database - after.traces);
}
