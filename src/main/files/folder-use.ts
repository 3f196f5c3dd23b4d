import { lstat, readdir, utimes } from 'node:fs/promises';
import { join } from 'node:path';

/** The size of all that is in a folder, and when any of it was last written, in milliseconds. Links are not followed. */
export async function folderUse(folder: string): Promise<{ bytes: number; time: number }> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch(() => []);
  const paths = [folder, ...entries.map(({ parentPath, name }) => join(parentPath, name))];
  const found = await Promise.all(paths.map((path) => lstat(path, { bigint: true }).catch(() => null)));
  // Files that share an inode take their space once.
  const stats = [...new Map(found.flatMap((each) => (each ? [[each.ino, each] as const] : []))).values()];
  return {
    bytes: stats.reduce((sum, each) => sum + (each.isFile() ? Number(each.size) : 0), 0),
    time: stats.reduce((latest, { mtimeMs }) => Math.max(latest, Number(mtimeMs)), 0),
  };
}

/** Keeps a cache from counting as old. */
export async function markUsed(folder: string): Promise<void> {
  await utimes(folder, new Date(), new Date()).catch(() => {});
}
