// The one way to write a file that belongs to the user: beside it, verified, then renamed.
import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { FaultlineError } from '../../core/errors.ts';
import { replaceFile, unwritable } from './whole-file.ts';

interface UserFileOptions {
  /** Whether the user has asked for the file at this very path to be replaced. */
  overwrite: boolean;
}

export async function writeUserFile(path: string, bytes: Uint8Array, { overwrite }: UserFileOptions): Promise<void> {
  if (!overwrite && existsSync(path)) {
    const message = `${path} already exists. Choose another name, or replace it with --overwrite.`;
    throw new FaultlineError('output-exists', message, { path });
  }
  await replaceFile(path, async (draft) => {
    await using file = await open(draft, 'wx');
    await file.writeFile(bytes);
    await file.sync();
    const { size } = await file.stat();
    if (size !== bytes.length) throw new Error(`only ${size} of ${bytes.length} bytes were written`);
  }).catch((error: NodeJS.ErrnoException) => {
    throw unwritable(path, error);
  });
}
