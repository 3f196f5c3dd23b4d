import { FaultlineError } from '../../core/errors.ts';
import type { Folder } from '../../core/formats/byte-source.ts';
import type { OnDisk } from '../files/disk.ts';

/** Where a file of a folder on disk is. A loose shard's folder joins files from two places. */
export async function pathOnDisk(folder: Folder, file: string): Promise<string> {
  const path = ((await folder.open(file)) as Partial<OnDisk> | null)?.path;
  if (path) return path;
  throw new FaultlineError('not-found', `${file} is no longer in ${folder.name}. Run the check again.`, { file });
}
