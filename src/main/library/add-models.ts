import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { Artifact } from '../../core/formats/artifact.ts';
import { COMPANION_FILES } from '../../core/formats/companions.ts';
import { openArtifact, standsForFolder } from '../../core/formats/open-artifact.ts';
import { isChecksumFile } from '../../core/integrity/checksum-files.ts';
import type { LibraryEntry } from '../../core/integrity/library-entry.ts';
import type { Task } from '../../core/task.ts';
import { findUnfinished } from '../convert/journal.ts';
import { REPORT_FILE } from '../convert/output-names.ts';
import { diskFolder, locate } from '../files/disk.ts';
import { resolveModelPath } from '../models/resolve.ts';
import { Library, type NewEntry } from './library.ts';

/** Adds each model among these paths. Damaged ones are welcome; what is no model at all is refused. */
export async function addToLibrary(references: string[], task: Task = {}): Promise<LibraryEntry[]> {
  const library = new Library();
  const paths: string[] = [];
  for (const reference of references) paths.push(await resolveModelPath(reference, task));
  try {
    const found: NewEntry[] = [];
    for (const [folder, inFolder] of Map.groupBy(paths, (path) => dirname(path))) {
      found.push(...(await findModels(folder, inFolder, library.isCopy(folder))));
    }
    return found.map((entry) => library.add(entry));
  } catch (error) {
    for (const path of paths) await library.discardIfUnused(path);
    throw error;
  }
}

function accompaniesModel(name: string): boolean {
  return (COMPANION_FILES as readonly string[]).includes(name) || isChecksumFile(name) || name.endsWith(REPORT_FILE);
}

/** `paths` are all in `folder`. Where the folder was made for a drop, its name says nothing. */
async function findModels(folder: string, paths: string[], isDropFolder: boolean): Promise<NewEntry[]> {
  if (paths.some((path) => standsForFolder(basename(path)))) {
    const artifact = await openArtifact(await locate(folder));
    return [{ path: folder, name: isDropFolder ? statedName(artifact) : artifact.name }];
  }
  const entries = new Map<string, NewEntry>();
  const loose: string[] = [];
  const weights = paths.filter((path) => !accompaniesModel(basename(path)));
  if (weights.length === 0) {
    throw new FaultlineError('no-model', `${basename(paths[0])} is not a model. Add the folder that it belongs to.`);
  }
  for (const path of weights.toSorted()) {
    const artifact = await openUnlessUnfinished(path);
    if (artifact?.isLooseShard) {
      loose.push(path);
    } else {
      // Any part of a split GGUF stands for all of them.
      const isPart = artifact?.format === 'gguf' && !(await stat(path)).isDirectory();
      const key = isPart ? join(folder, artifact.shards[0].name) : path;
      if (!entries.has(key)) entries.set(key, { path, name: diskFolder(path).name });
    }
  }
  if (loose.length === 0) return [...entries.values()];
  const [first, ...moreShards] = loose;
  const name = moreShards.length > 0 ? `${loose.length}-shards` : basename(first);
  return [...entries.values(), { path: first, name, moreShards }];
}

async function openUnlessUnfinished(path: string): Promise<Artifact | null> {
  if (await findUnfinished(path)) return openArtifact(await locate(path)).catch(() => null);
  const artifact = await openArtifact(await locate(path));
  const isUnknown = artifact.findings.some(({ code, file }) => code === 'not-a-model-file' && file === basename(path));
  if (!isUnknown || /\.(safetensors|gguf|bin)$/i.test(path)) return artifact;
  throw new FaultlineError('no-model', `${basename(path)} is not a model. Faultline reads safetensors, GGUF and RDRR.`);
}

function statedName(artifact: Artifact): string {
  let stated: unknown;
  if (artifact.format === 'rdrr') stated = artifact.manifest?.modelId;
  if (artifact.format === 'safetensors') stated = artifact.config?.model_type;
  return typeof stated === 'string' ? stated : 'model';
}
