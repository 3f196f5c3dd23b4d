import type { FileStamp } from '../../core/file-stamp.ts';
import { judgesFiles, type FileState } from '../../core/history/run-files.ts';
import type { RunSummary } from '../../core/history/run.ts';
import { resourcePath } from '../files/paths.ts';
import { changeSince, stampFiles } from '../files/stamp.ts';
import { findLocalModel } from '../models/resolve.ts';
import type { History } from './history.ts';

/** `earlier`, and a stamp for each other reference that is on disk now. The demo is part of Faultline, so it has none. */
export async function addStamps(earlier: readonly FileStamp[], references: readonly string[]): Promise<FileStamp[]> {
  const stamps = [...earlier];
  for (const reference of references) {
    // The work itself says what is wrong with a reference.
    const path = reference === 'demo' ? null : await findLocalModel(reference).catch(() => null);
    if (path === null || path === resourcePath('demo') || stamps.some((stamp) => stamp.path === path)) continue;
    stamps.push(await stampFiles(path));
  }
  return stamps;
}

/** Each run, with whether its files are still those that it judged. */
export async function withFileStates<Stored extends RunSummary>(
  history: History,
  runs: readonly Stored[],
): Promise<(Stored & FileState)[]> {
  // Many runs in a row are of the same files.
  const changes = new Map<string, Promise<string | null>>();
  async function stateOf(run: RunSummary): Promise<FileState> {
    if (!judgesFiles(run)) return { files: null, change: null };
    const stamps = history.stampsOf(run.id);
    if (!stamps) return { files: 'unknown', change: null };
    const key = JSON.stringify(stamps);
    if (!changes.has(key)) changes.set(key, changeSince(stamps));
    const change = (await changes.get(key)) ?? null;
    return { files: change === null ? 'unchanged' : 'changed', change };
  }
  return Promise.all(runs.map(async (run) => ({ ...run, ...(await stateOf(run)) })));
}
