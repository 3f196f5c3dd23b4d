import { closeSync, openSync, read, readSync } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { FaultlineError } from '../../core/errors.ts';
import type { ArtifactLocation } from '../../core/formats/artifact.ts';
import { requireRange, type ByteSource, type Folder } from '../../core/formats/byte-source.ts';
import { requireInsideFolder } from '../../core/formats/file-names.ts';
import { HeldFile } from './held-file.ts';
import { findOllamaModel } from './ollama-store.ts';

/** A source or folder that other threads and programs can open by its path. */
interface OnDisk {
  readonly path: string;
}

/** One system call reads less than 2 GiB. */
const MAX_READ_BYTES = 2 ** 30;

/** There is nothing to close: the file is open only during a read, or else for as long as `readNow` may be called. */
export async function fileSource(path: string, name = basename(path)): Promise<ByteSource & OnDisk> {
  const stats = await stat(path).catch(explain(path));
  if (!stats.isFile()) throw new FaultlineError('not-a-file', `${path} is not a regular file.`, { path });
  const { size } = stats;
  let held: HeldFile | undefined;
  return {
    name,
    size,
    modified: stats.mtimeMs,
    path: resolve(path),
    async read(offset, length, into) {
      requireRange({ name, size }, offset, length);
      const bytes = into ?? new Uint8Array(length);
      const filled = await fill(bytes, path, offset).catch(explain(path));
      requireRange({ name, size: offset + filled }, offset, length);
      return bytes;
    },
    readNow(offset, length) {
      requireRange({ name, size }, offset, length);
      try {
        held ??= new HeldFile(path, 'r');
      } catch (error) {
        return explain(path)(error as NodeJS.ErrnoException);
      }
      held.requireUnchanged(size, stats.mtimeMs);
      return held.read(offset, length);
    },
  };
}

/** Handing a read to another thread and back takes about as long as reading this much from the system's cache. */
const DIRECT_READ_BYTES = 2 * 2 ** 20;

const readOnThread = promisify(read);

/** Returns how many bytes there were. Either way, events get their turn. */
async function readInto(bytes: Uint8Array, file: number, position: number): Promise<number> {
  if (bytes.length > DIRECT_READ_BYTES) return (await readOnThread(file, bytes, 0, bytes.length, position)).bytesRead;
  return setImmediate(readSync(file, bytes, { position }));
}

/** Returns how many bytes there were. Opening does not wait, so the read is under way while the caller computes. */
async function fill(bytes: Uint8Array, path: string, offset: number): Promise<number> {
  const file = openSync(path, 'r');
  try {
    let filled = 0;
    while (filled < bytes.length) {
      const bytesRead = await readInto(bytes.subarray(filled, filled + MAX_READ_BYTES), file, offset + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return filled;
  } finally {
    closeSync(file);
  }
}

/** `list` gives the files of the folder, and those of its own folders as "layer_0/x.npy". */
export function diskFolder(path: string): Folder & OnDisk {
  const root = resolve(path);
  return {
    name: folderName(root),
    path: root,
    list: () => listFiles(root),
    async open(name, options) {
      const file = join(root, requireInsideFolder(name));
      const stats = await stat(file).catch((error: NodeJS.ErrnoException) =>
        ['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP'].includes(error.code ?? '') ? null : explain(file)(error),
      );
      if (!stats?.isFile()) return null;
      if (options?.isListed || dirname(file) !== root) await requireNoEscape(root, file, name);
      return fileSource(file, name);
    },
  };
}

/** A manifest in Ollama's store stands for its GGUF. */
export async function locate(path: string): Promise<ArtifactLocation> {
  const stats = await stat(path).catch(explain(path));
  if (stats.isDirectory()) return { folder: diskFolder(path) };
  if (!stats.isFile()) throw new FaultlineError('not-a-file', `${path} is neither a file nor a folder.`, { path });
  const inStore = await findOllamaModel(path, fileSource);
  const file = resolve(inStore?.path ?? path);
  return { folder: diskFolder(dirname(file)), file: basename(file), name: inStore?.name };
}

/** Where a file of a folder on disk is. A loose shard's folder joins files from two places. */
export async function pathOnDisk(folder: Folder, file: string): Promise<string> {
  const path = ((await folder.open(file)) as Partial<OnDisk> | null)?.path;
  if (path) return path;
  throw new FaultlineError('not-found', `${file} is no longer in ${folder.name}. Run the command again.`, { file });
}

/** A snapshot in the Hugging Face cache is named by its commit, so the repository's name says more. */
function folderName(root: string): string {
  const cached = /models--([^\\/]+)[\\/]snapshots[\\/][^\\/]+$/.exec(root);
  return cached ? cached[1].replace('--', '/') : basename(root);
}

async function listFiles(root: string): Promise<string[]> {
  const names: string[] = [];
  for (const entry of await readdir(root, { withFileTypes: true }).catch(explain(root))) {
    if (!entry.isDirectory()) {
      names.push(entry.name);
    } else if (!entry.name.startsWith('.')) {
      const inner = await readdir(join(root, entry.name), { withFileTypes: true }).catch(() => []);
      for (const file of inner) if (!file.isDirectory()) names.push(`${entry.name}/${file.name}`);
    }
  }
  return names.sort();
}

/** Else a stranger's index could name any file on the disk. The Hugging Face cache keeps its files as links to blobs. */
async function requireNoEscape(root: string, file: string, name: string): Promise<void> {
  const target = await realpath(file);
  const route = relative(await realpath(root), target);
  const isInside = route.split(sep)[0] !== '..' && !isAbsolute(route);
  if (isInside || /[\\/]blobs[\\/]([0-9a-f]{2}[\\/])?([0-9a-f]{40}|[0-9a-f]{64})$/.test(target)) return;
  const message = `"${name}" is a link out of ${root}, so it is not read. Put the file itself, or a hard link to it, in the folder.`;
  throw new FaultlineError('unsafe-path', message, { name });
}

function explain(path: string): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (error.code === 'ENOENT' || error.code === 'ENOTDIR') {
      throw new FaultlineError('not-found', `There is no file or folder ${path}. Check the path.`, { path });
    }
    const reason = error.code === 'EACCES' || error.code === 'EPERM' ? 'permission denied' : error.message;
    throw new FaultlineError('unreadable', `Cannot read ${path}: ${reason}.`, { path });
  };
}
