import { FaultlineError } from '../errors.ts';
import type { Artifact, ArtifactLocation } from './artifact.ts';
import { readStart, type Folder } from './byte-source.ts';
import { readIfIntact } from './damage.ts';
import { hasExtension, listTopLevel, numberedSet, originalName, severalModels } from './file-names.ts';
import { foreignFile, otherFormat, promisedFormat } from './foreign-file.ts';
import { looksLikeGguf } from './gguf/header.ts';
import { openGguf, type SplitExtent } from './gguf/open.ts';
import { isRecord } from './json.ts';
import { isRdrrShardName, MANIFEST_FILE } from './rdrr/manifest.ts';
import { openRdrr } from './rdrr/open.ts';
import { readJsonObject } from './read-json.ts';
import { looksLikeSafetensors } from './safetensors/header.ts';
import { isSafetensorsIndex, openSafetensors } from './safetensors/open.ts';

/** How many files of a folder are opened to find a model under an unusual name. */
const MAX_SNIFFED_FILES = 64;

/**
 * Reads an artifact's structure, but none of its values. Damage comes back in `findings`. With `isPicked`, the file is
 * one of several shards that were named one by one, so a part of a split GGUF does not stand for the others.
 */
export async function openArtifact(location: ArtifactLocation, { isPicked = false } = {}): Promise<Artifact> {
  const { folder, file, name } = location;
  if (file !== undefined && isSafetensorsIndex(file)) return openSafetensors({ folder }, file);
  if (file === undefined || standsForFolder(file)) return openFolder(folder);
  const artifact = await openFile(folder, file, isPicked ? 'part' : 'what-is-there');
  return { ...artifact, name: name ?? artifact.name };
}

/** Whether the file describes the model in its folder. */
export function standsForFolder(file: string): boolean {
  return file === 'config.json' || isShardList(file);
}

export function isShardList(file: string): boolean {
  return file === MANIFEST_FILE || isSafetensorsIndex(file);
}

async function openFile(folder: Folder, file: string, extent: SplitExtent): Promise<Artifact> {
  const source = await folder.open(file);
  if (!source) throw new FaultlineError('not-found', `There is no file ${file} in ${folder.name}.`, { file });
  const format = await sniff(folder, file);
  if (format === 'gguf') return openGguf(folder, file, extent);
  const listed = (await readListedShards(folder)) ?? [];
  const isListed = listed.some((shard) => isRecord(shard) && (shard.filename ?? shard.fileName) === file);
  if (isListed || (!format && isRdrrShardName(originalName(file)))) return openRdrr({ folder, file });
  const promised = format ?? (await promisedFormat(source));
  if (!promised) throw await foreignFile(source, folder);
  return promised === 'gguf' ? openGguf(folder, file, extent) : openSafetensors({ folder, file });
}

async function openFolder(folder: Folder): Promise<Artifact> {
  const names = await listTopLevel(folder);
  if (await readListedShards(folder)) return openRdrr({ folder });
  if (names.some((name) => hasExtension(name, '.safetensors') || isSafetensorsIndex(name))) {
    return openSafetensors({ folder });
  }
  if (names.some(isRdrrShardName)) return openRdrr({ folder });

  const files = names.filter((name) => hasExtension(name, '.gguf'));
  if (files.length === 0) {
    for (const name of names.slice(0, MAX_SNIFFED_FILES)) if (await sniff(folder, name)) files.push(name);
  }
  const models = new Map(files.map((name) => [numberedSet(name)?.[0] ?? name, name]));
  if (models.size === 1) return openFile(folder, files[0], 'whole');
  if (models.size > 1) throw severalModels(folder, [...models.values()]);
  const other = names.map(otherFormat).find(Boolean);
  if (other) throw other;
  const expected = 'safetensors files, a GGUF file, or an RDRR manifest with its shards';
  throw new FaultlineError('no-model', `${folder.name} holds no model. Faultline looks for ${expected}.`, {
    file: folder.name,
    isForeign: true,
  });
}

async function sniff(folder: Folder, file: string): Promise<'gguf' | 'safetensors' | null> {
  const source = await folder.open(file);
  const start = source ? await readStart(source, 16) : new Uint8Array(0);
  if (looksLikeGguf(start)) return 'gguf';
  return looksLikeSafetensors(start) ? 'safetensors' : null;
}

/** Null unless the folder has an RDRR manifest: other tools name their files manifest.json too. */
async function readListedShards(folder: Folder): Promise<unknown[] | null> {
  const manifest = await readIfIntact(folder, MANIFEST_FILE, readJsonObject);
  return Array.isArray(manifest?.shards) ? manifest.shards : null;
}
