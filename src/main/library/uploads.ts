// A browser hides the paths of dropped files, so they are copied into the data folder: one folder for each drop.
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { dataFolder } from '../files/paths.ts';

export function uploadsFolder(): string {
  return join(resolve(dataFolder()), 'uploads');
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
