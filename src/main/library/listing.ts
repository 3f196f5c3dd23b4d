import { stat } from 'node:fs/promises';
import { describeChange } from '../../core/file-stamp.ts';
import type { LibraryEntry, ListedEntry } from '../../core/integrity/library-entry.ts';
import { changeSince, stampFiles } from '../files/stamp.ts';
import { Library } from './library.ts';
import { dropOf } from './uploads.ts';

/** Newest first, each with what has become of its files since its latest check. */
export async function listLibrary(): Promise<ListedEntry[]> {
  const library = new Library();
  return Promise.all(
    library.list().map(async (entry) => {
      const stamps = library.stampsOf(entry.id);
      const drop = dropOf(entry.path);
      return {
        ...entry,
        change: await (stamps ? changeSince(stamps) : changeByDate(entry)),
        copiedAt: (drop && (await stat(drop).catch(() => null))?.mtime.toISOString()) ?? null,
      };
    }),
  );
}

/** Checks that earlier versions stored have a date, but no stamps. */
async function changeByDate({ path, moreShards, against, lastCheck }: LibraryEntry): Promise<string | null> {
  if (!lastCheck) return null;
  const checkedAt = Date.parse(lastCheck.at);
  for (const each of [path, ...moreShards, ...(against ? [against] : [])]) {
    const now = await stampFiles(each);
    if (now.files.length === 0) return `${each} is gone`;
    const then = now.files.map((file) => ({ ...file, time: Math.min(file.time, checkedAt) }));
    const change = describeChange({ ...now, files: then }, now);
    if (change) return change;
    // A folder's own time moves when a file leaves it.
    if ((await stat(each)).mtimeMs > checkedAt) return `${each} has changed`;
  }
  return null;
}
