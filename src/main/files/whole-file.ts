import { randomUUID } from 'node:crypto';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { makeFolder } from './make-folder.ts';

/** `write` fills a draft, which then takes the file's place: a reader never sees half, and a failure leaves the old one. */
export async function replaceFile(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  const draft = `${path}.${randomUUID()}.partial`;
  try {
    makeFolder(dirname(path));
    await write(draft);
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    throw error;
  }
}

export async function writeWholeFile(path: string, contents: string | Uint8Array): Promise<void> {
  await replaceFile(path, (draft) => writeFile(draft, contents)).catch((error: NodeJS.ErrnoException) => {
    throw unwritable(path, error);
  });
}

export function unwritable(path: string, { code, message }: NodeJS.ErrnoException): FaultlineError {
  const remedy = 'Check the path, its permissions and the room on its disk.';
  return new FaultlineError('unwritable', `Cannot write ${path} (${code ?? message}). ${remedy}`, { path });
}

/** Puts a file, or a folder's names, on the disk. Windows and some file systems cannot, and keep their own order. */
export async function flush(path: string): Promise<void> {
  await using handle = await open(path, 'r').catch(() => null);
  await handle?.sync().catch(() => {});
}
