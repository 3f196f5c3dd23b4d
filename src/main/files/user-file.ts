// The one way to write a file that belongs to the user: beside it, verified, then renamed.
import { createReadStream } from 'node:fs';
import { access, constants, lstat, writeFile } from 'node:fs/promises';
import { dirname, sep } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { memorySource, type ByteSource } from '../../core/formats/byte-source.ts';
import { replaceFile, unwritable } from './whole-file.ts';

const CHUNK_BYTES = 1 << 22;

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

/** The nearest folder that exists decides, since the rest are made. */
export async function requireWritableFolder(path: string, folder = dirname(path)): Promise<void> {
  // With the separator, a file in the folder's place is refused.
  await access(folder + sep, constants.W_OK).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' || folder === dirname(folder)) throw unwritable(path, error);
    return requireWritableFolder(path, dirname(folder));
  });
}

export async function writeUserFile(
  path: string,
  contents: Uint8Array | ByteSource,
  options: UserFileOptions,
): Promise<void> {
  const bytes = contents instanceof Uint8Array ? memorySource(path, contents) : contents;
  // A file that was private stays so.
  const mode = await requireWritable(path, options);
  await replaceFile(path, async (draft) => {
    await writeFile(draft, chunksOf(bytes), { flag: 'wx', mode, flush: true });
    await requireSameBytes(draft, bytes);
    await requireWritable(path, options);
  }).catch((error: NodeJS.ErrnoException) => {
    throw error instanceof FaultlineError ? error : unwritable(path, error);
  });
}

async function* chunksOf(bytes: ByteSource): AsyncGenerator<Uint8Array> {
  for (let offset = 0; offset < bytes.size; offset += CHUNK_BYTES) {
    yield await bytes.read(offset, Math.min(CHUNK_BYTES, bytes.size - offset));
  }
}

async function requireSameBytes(path: string, bytes: ByteSource): Promise<void> {
  let offset = 0;
  for await (const chunk of createReadStream(path, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    if (offset + chunk.length > bytes.size || !chunk.equals(await bytes.read(offset, chunk.length))) break;
    offset += chunk.length;
  }
  if (offset !== bytes.size) throw new Error('it is not the same when read back');
}
