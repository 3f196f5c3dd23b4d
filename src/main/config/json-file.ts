import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { parseJson, readText } from '../../core/formats/text.ts';
import { fileSource } from '../files/disk.ts';

export async function readTextFile(path: string): Promise<string> {
  return readText(await fileSource(path));
}

export async function readJsonFile(path: string): Promise<unknown> {
  return parseJson(await readTextFile(path), path);
}

/** Whole or not at all, so that a reader never sees half of it. */
export async function writeJsonFile(path: string, json: unknown): Promise<void> {
  const partial = `${path}.${randomUUID()}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(partial, `${JSON.stringify(json, null, 2)}\n`);
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw new FaultlineError('unwritable', `Cannot write ${path}: ${(error as Error).message}`, { path });
  }
}
