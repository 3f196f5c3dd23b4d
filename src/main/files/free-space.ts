import { statfs } from 'node:fs/promises';
import { dirname } from 'node:path';

/** On the disk where the path is, or would be made. Infinity where the system does not say. */
export async function freeBytes(path: string): Promise<number> {
  const disk = await statfs(path).catch(() => null);
  if (!disk) return dirname(path) === path ? Infinity : freeBytes(dirname(path));
  // Some network file systems give zeros throughout.
  return disk.blocks > 0 ? disk.bavail * disk.bsize : Infinity;
}
