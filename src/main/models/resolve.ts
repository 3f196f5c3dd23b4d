import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { FaultlineError } from '../../core/errors.ts';
import { loadModelAt } from '../../core/model/load-model.ts';
import type { Model } from '../../core/model/model.ts';
import type { Task } from '../../core/task.ts';
import { locate } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';

/** The absolute path of a model given as `demo`, `hf:OWNER/NAME`, a path, a file URL or an ID in the library. */
export async function resolveModelPath(reference: string, task: Task = {}): Promise<string> {
  if (reference === 'demo') return resourcePath('demo');
  if (/^hf:/i.test(reference)) {
    const { downloadModel } = await import('./hub/download.ts');
    return downloadModel(reference.slice('hf:'.length), task);
  }
  const path = [reference, asTyped(reference)].find((candidate) => candidate !== '' && existsSync(candidate));
  if (path !== undefined) return resolve(path);
  const entry = (await import('../library/library.ts')).existingLibrary()?.get(reference.trim());
  if (entry) return entry.path;
  const expected = 'Give a path, an ID in the library, hf:OWNER/NAME, or demo';
  throw new FaultlineError('not-found', `There is no file, folder or library model "${reference}". ${expected}.`, {
    path: reference,
  });
}

/** A path as people paste it where no shell tidies it: in quotes, from `~`, or as a file URL. */
function asTyped(reference: string): string {
  const bare = reference.trim().replace(/^(["'])(.*)\1$/, '$2');
  if (/^~([\\/]|$)/.test(bare)) return join(homedir(), bare.slice(1));
  try {
    return /^file:/i.test(bare) ? fileURLToPath(bare) : bare;
  } catch {
    return bare;
  }
}

export async function openModel(reference: string, task: Task = {}): Promise<Model> {
  return loadModelAt(await locate(await resolveModelPath(reference, task)));
}
