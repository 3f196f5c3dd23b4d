import { join, sep } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';

/** The path of `name` under `folder`. A name that would leave the folder is an error. */
export function joinInside(folder: string, name: string): string {
  const path = join(folder, name);
  if (path.startsWith(join(folder, sep))) return path;
  throw new FaultlineError('not-found', `${name} is not a file of this folder.`);
}
