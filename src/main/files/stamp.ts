import { stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { describeChange, type FileStamp, type StampedFile } from '../../core/file-stamp.ts';
import { COMPANION_FILES } from '../../core/formats/companions.ts';
import { hasExtension, numberedSet } from '../../core/formats/file-names.ts';
import { standsForFolder } from '../../core/formats/open-artifact.ts';
import { isRdrrShardName } from '../../core/formats/rdrr/manifest.ts';
import { isCopy } from '../library/uploads.ts';
import { diskFolder, fileSource } from './disk.ts';
import { findOllamaModel } from './ollama-store.ts';

/** Stamps a file or a folder, with the files that are read along with it. Take it before the work that reads them. */
export async function stampFiles(given: string): Promise<FileStamp> {
  const path = resolve(given);
  const stats = await stat(path).catch(() => null);
  if (!stats) return { path, files: [] };
  const inStore = stats.isFile() ? await findOllamaModel(path, fileSource).catch(() => null) : null;
  const file = inStore?.path ?? path;
  const folder = stats.isDirectory() ? path : dirname(file);
  const names = stats.isDirectory() ? await visibleFiles(path) : await filesReadWith(folder, basename(file));
  const files = await Promise.all(names.map((name) => stampFile(folder, name)));
  return { path, files: files.flat() };
}

/** What has changed since the stamps were taken, as a clause. Null where nothing has. */
export async function changeSince(stamps: readonly FileStamp[]): Promise<string | null> {
  const changes = await Promise.all(stamps.map(async (stamp) => describeChange(stamp, await stampFiles(stamp.path))));
  return [...new Set(changes.filter((change) => change !== null))].join('; ') || null;
}

async function visibleFiles(folder: string): Promise<string[]> {
  const names = await diskFolder(folder)
    .list()
    .catch(() => []);
  return names.filter((name) => !basename(name).startsWith('.'));
}

async function filesReadWith(folder: string, file: string): Promise<string[]> {
  if (standsForFolder(file)) return visibleFiles(folder);
  if (hasExtension(file, '.gguf')) return numberedSet(file) ?? [file];
  if (!hasExtension(file, '.safetensors') && !isRdrrShardName(file)) return [file];
  const companions = new Set<string>(COMPANION_FILES);
  const beside = (await visibleFiles(folder)).filter((name) => !name.includes('/'));
  return [file, ...beside.filter((name) => standsForFolder(name) || companions.has(name))];
}

async function stampFile(folder: string, name: string): Promise<StampedFile[]> {
  const stats = await stat(join(folder, name)).catch(() => null);
  if (!stats) return [];
  // A program can set the time of writing back, but not that of the inode's change. That one also moves when a copy of
  // a dropped file gains a link.
  return [{ name, size: stats.size, time: isCopy(folder) ? stats.mtimeMs : Math.max(stats.mtimeMs, stats.ctimeMs) }];
}
