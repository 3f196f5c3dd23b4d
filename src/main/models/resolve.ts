import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { DownloadResult } from '../../core/model/hub-download.ts';
import { loadModelAt } from '../../core/model/load-model.ts';
import type { Model } from '../../core/model/model.ts';
import type { Task } from '../../core/task.ts';
import { locate } from '../files/disk.ts';
import { resourcePath } from '../files/paths.ts';
import { typedPath } from '../files/typed-path.ts';
import { hubReference } from './hub/address.ts';
import { findOllamaManifest, isOllamaName } from './ollama-name.ts';

/**
 * The absolute path of a model given as `demo`, `hf:OWNER/NAME`, its page's address, `ollama:NAME:TAG`, a path, a file
 * URL or an ID in the library.
 */
export async function resolveModelPath(reference: string, task: Task = {}): Promise<string> {
  if (reference === 'demo') return resourcePath('demo');
  const onHub = hubReference(reference);
  if (onHub) {
    const { downloadModel, parseReference } = await import('./hub/download.ts');
    return downloadModel(parseReference(onHub), task);
  }
  if (isOllamaName(reference)) return findOllamaManifest(reference);
  const path = await findLocalModel(reference);
  if (path !== null) return path;
  const remedy =
    /^\w[\w-]*\/\w[\w.-]*$/.test(reference) && !/\.(gguf|safetensors|json|log|np[yz])$/i.test(reference)
      ? `If it is on Hugging Face, write hf:${reference}`
      : 'Give a path, an ID in the library, hf:OWNER/NAME, ollama:NAME:TAG, or demo';
  throw new FaultlineError('not-found', `There is no file, folder or library model "${reference}". ${remedy}.`, {
    path: reference,
  });
}

/** The absolute path of what a path, a file URL, `ollama:NAME:TAG` or an ID in the library names. Null where there is none. */
export async function findLocalModel(reference: string): Promise<string | null> {
  // An empty path would name the working folder.
  if (/^[\s"']*$/.test(reference)) return null;
  if (isOllamaName(reference)) return findOllamaManifest(reference).catch(() => null);
  const path = [reference, typedPath(reference)].find((candidate) => existsSync(candidate));
  if (path !== undefined) return resolve(path);
  return (await import('../library/library.ts')).existingLibrary()?.get(reference.trim())?.path ?? null;
}

/** Its `hf:` form, where the reference is on the Hub and has not been downloaded. Otherwise null. */
export async function notDownloaded(reference: string): Promise<string | null> {
  const onHub = hubReference(reference);
  return onHub && !(await downloadedPath(onHub)) ? onHub : null;
}

/** A name for what has just been read, which stands for the same files from any folder and on any day. */
export async function pinReference(reference: string): Promise<string> {
  if (reference === 'demo') return reference;
  const onHub = hubReference(reference);
  return (await (onHub ? downloadedPath(onHub) : findLocalModel(reference))) ?? reference;
}

async function downloadedPath(onHub: string): Promise<string | null> {
  const { findDownloaded, parseReference } = await import('./hub/download.ts');
  return findDownloaded(parseReference(onHub));
}

/** Downloads a model of Hugging Face, or one that came from there, replacing each damaged file of the cached copy. */
export async function downloadVerified(reference: string, task: Task = {}): Promise<DownloadResult> {
  const { parseReference, repairDownload, originOfDownload } = await import('./hub/download.ts');
  const onHub = hubReference(reference);
  const source = onHub ? parseReference(onHub) : originOfDownload(await resolveModelPath(reference));
  return repairDownload(source, task);
}

export async function openModel(reference: string, task: Task = {}): Promise<Model> {
  return loadModelAt(await locate(await resolveModelPath(reference, task)));
}
