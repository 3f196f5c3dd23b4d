// The copies and caches that Faultline deletes by itself when they pass their budget.
import { readdir } from 'node:fs/promises';
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { folderUse } from '../files/folder-use.ts';
import { dataFolder } from '../files/paths.ts';
import { cacheBudget } from './budget.ts';
import type { History } from './history.ts';

export interface Cache {
  path: string;
  bytes: number;
  /** When it was last written, in milliseconds. */
  time: number;
  /** Whether it can be fetched or computed again. */
  isReplaceable: boolean;
  /** Whether some work may be about to read it. */
  isInUse: boolean;
}

/** A folder that was used this lately is likely to be used again, and may be in a form that is not yet sent. */
const RECENT_MS = 24 * 60 * 60 * 1000;

/** Of a row of `run_traces`. The few stages that were computed again to show a cell are only a cache. */
export const IS_EVIDENCE = `(run_id IN (SELECT run_id FROM investigation_runs) AND NOT (is_recomputed AND role LIKE '% near %'))`;

/** Those that every run stored as a copy. A trace of an earlier release, or from a bundle, is the only one there is. */
const CACHED_TRACES = `
  SELECT hash, max(cached_at) AS cachedAt, min(is_recomputed) AS isRecomputed FROM run_traces
  GROUP BY hash HAVING count(cached_at) = count(*) AND NOT max(${IS_EVIDENCE})`;

const NAMED_BY_RUN = 'SELECT 1 FROM run_details WHERE instr(request, :name)';
const TEXTS_OF_HOLDERS = `
  SELECT request AS text FROM runs JOIN run_details ON run_id = id
    WHERE status = 'running' OR id IN (SELECT run_id FROM investigation_runs)
  UNION ALL SELECT json FROM entries
  UNION ALL SELECT concat(path, more_shards, against, adapter, report) FROM library`;

/**
 * Tells whether the library, an investigation or a run in progress names a file or a folder. The names are hashes or
 * end in random letters, so text that holds one is about it.
 */
export function holdersOf({ database }: History): (name: string) => boolean {
  const texts = database.all<{ text: string }>(TEXTS_OF_HOLDERS).map(({ text }) => text);
  const joined = texts.join('\n');
  return (name) => joined.includes(name);
}

/** By their files' hashes. */
function cachedTraces(history: History): Map<string, Cache> {
  const rows = history.database.all<{ hash: string; cachedAt: string; isRecomputed: number }>(CACHED_TRACES);
  const latest = rows.reduce((time, { cachedAt }) => (cachedAt > time ? cachedAt : time), '');
  const caches = new Map<string, Cache>();
  for (const { hash, cachedAt, isRecomputed } of rows) {
    const path = history.traces.path(hash);
    const bytes = statSync(path, { throwIfNoEntry: false })?.size;
    if (bytes === undefined) continue;
    const [time, isInUse] = [Date.parse(cachedAt), cachedAt === latest];
    caches.set(hash, { path, bytes, time, isReplaceable: isRecomputed === 1, isInUse });
  }
  return caches;
}

/** Models fetched from a URL, the browser surface's profiles, and drops that nothing was done with. */
export async function cachedFolders(history: History): Promise<Cache[]> {
  // Another folder's history does not know what holds them.
  if (history.folder !== dataFolder()) return [];
  history.markInterrupted();
  const isBusy = history.database.get("SELECT 1 FROM runs WHERE status = 'running'") !== undefined;
  const isHeld = holdersOf(history);
  const caches: Cache[] = [];
  for (const kind of ['downloads', 'browser', 'uploads']) {
    const isReplaceable = kind !== 'uploads';
    for (const name of await readdir(join(dataFolder(), kind)).catch(() => [])) {
      if (isHeld(name) || (!isReplaceable && history.database.get(NAMED_BY_RUN, { name }))) continue;
      const path = join(dataFolder(), kind, name);
      const { bytes, time } = await folderUse(path);
      caches.push({ path, bytes, time, isReplaceable, isInUse: isBusy || Date.now() - time < RECENT_MS });
    }
  }
  return caches;
}

export function totalBytes(caches: Iterable<{ bytes: number }>): number {
  return [...caches].reduce((sum, { bytes }) => sum + bytes, 0);
}

/** What counts against the budget. */
export async function cachedBytes(history: History): Promise<number> {
  return totalBytes(await cachedFolders(history)) + totalBytes(cachedTraces(history).values());
}

/** A file that another program holds open stays until the next time. */
export function removeCache({ path }: Cache): boolean {
  try {
    rmSync(path, { recursive: true, force: true });
    return true;
  } catch {
    return false;
  }
}

/** Deletes caches until they fit their budget: first those that can be made again, and of each kind the oldest. */
export async function trimCaches(history: History): Promise<void> {
  const budget = cacheBudget();
  const folders = await cachedFolders(history);
  // Under the lock, no investigation can take a trace between its choosing and its deletion.
  history.database.write(() => {
    const traces = cachedTraces(history);
    let excess = totalBytes(folders) + totalBytes(traces.values()) - budget;
    if (excess <= 0) return;
    const isHeld = holdersOf(history);
    const loose = traces.entries().flatMap(([hash, cache]) => (isHeld(hash) ? [] : [cache]));
    const inOrder = [...folders, ...loose]
      .filter(({ isInUse }) => !isInUse)
      .sort((one, other) => Number(other.isReplaceable) - Number(one.isReplaceable) || one.time - other.time);
    for (const cache of inOrder) if (excess > 0 && removeCache(cache)) excess -= cache.bytes;
  });
}
