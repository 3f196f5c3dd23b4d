import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';

/** Only the native one spells out Windows' short names, such as RUNNER~1, as git does. */
const realPath = realpathSync.native;

/** The path from `root`, with forward slashes; null where it lies outside, or is not there. */
export function pathWithin(root: string, path: string): string | null {
  if (!existsSync(path)) return null;
  // Only the folders are resolved: a file that is a link to elsewhere is still in the checkout.
  const candidates = [join(realPath(dirname(path)), basename(path)), realPath(path)];
  const inside = candidates
    .map((each) => relative(realPath(root), each))
    .find((each) => each.split(sep)[0] !== '..' && !isAbsolute(each));
  return inside?.split(sep).join('/') ?? null;
}
