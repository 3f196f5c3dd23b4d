import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { DiskUse } from '../../core/history/disk-use.ts';
import { advance, type Task } from '../../core/task.ts';
import { folderUse } from '../files/folder-use.ts';
import { dataFolder } from '../files/paths.ts';
import { cacheBudget } from './budget.ts';
import { cachedBytes, cachedFolders, holdersOf, IS_EVIDENCE, removeCache, totalBytes, type Cache } from './caches.ts';
import { openHistory, type History } from './history.ts';

const NOT_IN_AN_INVESTIGATION = "id NOT IN (SELECT run_id FROM investigation_runs) AND status != 'running'";
const FORGET_ENVIRONMENTS = 'DELETE FROM environments WHERE hash NOT IN (SELECT environment FROM run_details)';

/** The rest of the data folder. */
const FOLDERS: Record<keyof DiskUse['folders'], string[]> = {
  drops: ['uploads'],
  downloads: ['downloads'],
  browser: ['browser', 'window'],
  python: ['python'],
  other: ['baselines', 'profiles', 'recorders', 'reports', 'snapshots'],
};

function reclaimableTraces(history: History): ReturnType<History['traces']['list']> {
  const held = history.database.all<{ hash: string }>(`SELECT DISTINCT hash FROM run_traces WHERE ${IS_EVIDENCE}`);
  const isNamed = holdersOf(history);
  const hashes = new Set(held.map(({ hash }) => hash));
  return history.traces.list().filter(({ hash }) => !hashes.has(hash) && !isNamed(hash));
}

async function reclaimableFolders(history: History): Promise<Cache[]> {
  return (await cachedFolders(history)).filter(({ isInUse }) => !isInUse);
}

function totalSize(files: readonly { size: number }[]): number {
  return files.reduce((sum, file) => sum + file.size, 0);
}

function sizeOfFiles(paths: string[]): number {
  return totalSize(paths.flatMap((path) => statSync(path, { throwIfNoEntry: false }) ?? []));
}

function databaseBytes({ database: { path } }: History): number {
  return sizeOfFiles([path, `${path}-wal`]);
}

export async function diskUse(history: History): Promise<DiskUse> {
  const folders = { drops: 0, downloads: 0, browser: 0, python: 0, other: 0 };
  for (const [key, names] of Object.entries(FOLDERS) as [keyof typeof FOLDERS, string[]][]) {
    folders[key] = totalBytes(await Promise.all(names.map((name) => folderUse(join(dataFolder(), name)))));
  }
  const backups = readdirSync(history.folder).filter((name) => name.endsWith('.backup'));
  folders.other += sizeOfFiles(backups.map((name) => join(history.folder, name)));
  const traces = history.traces.list();
  return {
    runs: history.database.get<{ count: number }>('SELECT count(*) AS count FROM runs')?.count ?? 0,
    database: databaseBytes(history),
    traces: totalSize(traces),
    traceFiles: traces.length,
    folders,
    cached: await cachedBytes(history),
    budget: cacheBudget(),
    reclaimable: totalSize(reclaimableTraces(history)) + totalBytes(await reclaimableFolders(history)),
  };
}

/**
 * Removes the traces that no investigation holds, and the caches that are not in use; runs keep their results. With
 * `runsBefore` (an ISO date), also the older runs that none holds. Returns the bytes freed.
 */
export async function reclaim(runsBefore?: string, task: Task = {}): Promise<number> {
  const history = openHistory();
  const { database } = history;
  const keptBytes = (): number => databaseBytes(history) + totalSize(history.traces.list());
  const before = keptBytes();
  advance(task, { label: 'Deleting traces' });
  const removedRuns = database.write(() => {
    for (const file of reclaimableTraces(history)) file.remove();
    if (!runsBefore) return 0;
    const count = database.run(`DELETE FROM runs WHERE started_at < ? AND ${NOT_IN_AN_INVESTIGATION}`, runsBefore);
    database.run(FORGET_ENVIRONMENTS);
    return count;
  });
  if (removedRuns > 0) {
    database.run('VACUUM');
    database.emptyLog();
  }
  const removedFolders = (await reclaimableFolders(history)).filter(removeCache);
  return Math.max(0, before - keptBytes()) + totalBytes(removedFolders);
}

/** Deletes one run, with the traces that are its alone. Returns its whole ID. */
export function deleteRun(history: History, idOrPrefix: string): string {
  const { database } = history;
  const deleted = database.write(() => {
    const { id, status } = history.requireSummary(idOrPrefix);
    if (status === 'running') throw new FaultlineError('run-held', `Run ${id} is still going. Stop it first.`);
    const holder = database.get<{ id: string; title: string }>(
      'SELECT id, title FROM investigations JOIN investigation_runs ON investigation_id = id WHERE run_id = ?',
      id,
    );
    if (holder) {
      const message = `Run ${id} is evidence in the investigation "${holder.title}" (${holder.id}). Delete that first.`;
      throw new FaultlineError('run-held', message);
    }
    const own = database.all<{ hash: string }>('SELECT hash FROM run_traces GROUP BY hash HAVING min(run_id = ?)', id);
    database.run('DELETE FROM runs WHERE id = ?', id);
    database.run(FORGET_ENVIRONMENTS);
    for (const file of reclaimableTraces(history)) if (own.some(({ hash }) => hash === file.hash)) file.remove();
    return id;
  });
  database.emptyLog();
  return deleted;
}
