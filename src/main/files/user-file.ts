// The one way to write a file that belongs to the user: beside it, verified, then renamed.
import { createReadStream } from 'node:fs';
import { lstat, writeFile } from 'node:fs/promises';
import { FaultlineError } from '../../core/errors.ts';
import { replaceFile, unwritable } from './whole-file.ts';

interface UserFileOptions {
  /** Whether the user has asked for the file at this very path to be replaced. */
  overwrite: boolean;
}

/** Refuses what `writeUserFile` would, for work that should not be begun in vain. Returns the earlier file's mode. */
export async function requireWritable(path: string, { overwrite }: UserFileOptions): Promise<number | undefined> {
  const stats = await lstat(path).catch(() => null);
  if (!stats) return undefined;
  if (!stats.isFile()) {
    const kind = stats.isDirectory() ? 'a folder' : 'a link or a device';
    throw new FaultlineError('output-exists', `${path} is ${kind}. Give the path of a file.`, { path });
  }
  if (overwrite) return stats.mode;
  const message = `${path} already exists. Choose another name, or replace it with --overwrite.`;
  throw new FaultlineError('output-exists', message, { path, canOverwrite: true });
}

export async function writeUserFile(path: string, bytes: Uint8Array, options: UserFileOptions): Promise<void> {
  // A file that was private stays so.
  const mode = await requireWritable(path, options);
  await replaceFile(path, async (draft) => {
    await writeFile(draft, bytes, { flag: 'wx', mode, flush: true });
    await requireSameBytes(draft, bytes);
    await requireWritable(path, options);
  }).catch((error: NodeJS.ErrnoException) => {
    throw error instanceof FaultlineError ? error : unwritable(path, error);
  });
}

async function requireSameBytes(path: string, bytes: Uint8Array): Promise<void> {
  let offset = 0;
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    if (!chunk.equals(bytes.subarray(offset, offset + chunk.length))) break;
    offset += chunk.length;
  }
  if (offset !== bytes.length) throw new Error('it is not the same when read back');
}
