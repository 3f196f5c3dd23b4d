// A browser hides the paths of dropped files, so they are copied into the data folder: one folder for each drop.
import { readdir, stat } from 'node:fs/promises';
import { isAbsolute, join, relative, sep } from 'node:path';
import { dataFolder } from '../files/paths.ts';

export interface Drop {
  path: string;
  files: CopiedFile[];
}

export interface CopiedFile {
  /** Within its drop, with forward slashes. */
  name: string;
  path: string;
  size: number;
  /** Files that share one take their space once. */
  inode: bigint;
}

export function uploadsFolder(): string {
  return join(dataFolder(), 'uploads');
}

/** The folder of the drop that copied this path in. Null for the user's own files. */
export function dropOf(path: string): string | null {
  const route = relative(uploadsFolder(), path);
  const [first] = route.split(sep);
  return first === '' || first === '..' || isAbsolute(route) ? null : join(uploadsFolder(), first);
}

export function isCopy(path: string): boolean {
  return dropOf(path) !== null;
}

export async function listDrops(): Promise<Drop[]> {
  const entries = await readdir(uploadsFolder(), { withFileTypes: true }).catch(() => []);
  return Promise.all(
    entries.filter((entry) => entry.isDirectory()).map(({ name }) => readDrop(join(uploadsFolder(), name))),
  );
}

export async function readDrop(path: string): Promise<Drop> {
  const files: CopiedFile[] = [];
  for (const name of await readdir(path, { recursive: true }).catch(() => [])) {
    const stats = await stat(join(path, name), { bigint: true }).catch(() => null);
    if (!stats?.isFile()) continue;
    files.push({ name: name.replaceAll(sep, '/'), path: join(path, name), size: Number(stats.size), inode: stats.ino });
  }
  return { path, files };
}
