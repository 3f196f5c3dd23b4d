import { readFile, stat } from 'node:fs/promises';
import { FaultlineError } from '../../../core/errors.ts';
import { decodeText } from '../../../core/formats/text.ts';
import { LOOP_LIMITS } from '../../../core/investigation/loops/loop.ts';

export async function readInputBytes(path: string): Promise<Uint8Array> {
  const found = await stat(path).catch(() => null);
  if (!found?.isFile()) throw new FaultlineError('not-found', `There is no file ${path}. Check the path.`, { path });
  if (found.size > LOOP_LIMITS.inputFile) {
    throw new FaultlineError('too-large', `${path} has ${found.size} bytes; the limit is 16 MiB. Use a part of it.`, {
      path,
    });
  }
  return readFile(path);
}

export async function readInputText(path: string): Promise<string> {
  return decodeText(await readInputBytes(path));
}
