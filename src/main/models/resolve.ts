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
import { hubReference } from './hub/address.ts';

/** The absolute path of a model given as `demo`, `hf:OWNER/NAME`, its page's address, a path, a file URL or an ID in the library. */
export async function resolveModelPath(reference: string, task: Task = {}): Promise<string> {
  if (reference === 'demo') return resourcePath('demo');
  const onHub = hubReference(reference);
  if (onHub) {
    const { downloadModel } = await import('./hub/download.ts');
    return downloadModel(onHub.slice('hf:'.length), task);
  }
  const path = await findLocalModel(reference);
  if (path !== null) return path;
  const remedy =
    /^\w[\w-]*\/\w[\w.-]*$/.test(reference) && !/\.(gguf|safetensors|json|log|np[yz])$/i.test(reference)
      ? `If it is on Hugging Face, write hf:${reference}`
      : 'Give a path, an ID in the library, hf:OWNER/NAME, or demo';
  throw new FaultlineError('not-found', `There is no file, folder or library model "${reference}". ${remedy}.`, {
    path: reference,
  });
}

/** The absolute path of what a path, a file URL or an ID in the library names. Null where there is none. */
export async function findLocalModel(reference: string): Promise<string | null> {
  const path = [reference, asTyped(reference)].find((candidate) => candidate !== '' && existsSync(candidate));
  if (path !== undefined) return resolve(path);
  return (await import('../library/library.ts')).existingLibrary()?.get(reference.trim())?.path ?? null;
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
