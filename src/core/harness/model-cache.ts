import type { CacheMode } from '../config/request.ts';
import { FaultlineError } from '../errors.ts';
import { requireRange, type ByteSource, type Folder } from '../formats/byte-source.ts';
import { toHex } from '../hex.ts';
import { advance, type Task } from '../task.ts';
import type { CacheReport, FileContents } from './surface.ts';

const CHUNK_BYTES = 16 * 2 ** 20;
/** How much of other models is kept. The oldest chunks go first. */
const OTHER_MODELS_BYTES = 8 * 2 ** 30;

/** The key of a file in the cache. */
export async function hashContents(source: ByteSource, task: Task): Promise<FileContents> {
  const { name, size } = source;
  const chunks: string[] = [];
  for (let offset = 0; offset < size; offset += CHUNK_BYTES) {
    advance(task, { label: `Hashing ${name}`, done: offset, total: size, unit: 'bytes' });
    chunks.push(await sha256(await source.read(offset, Math.min(CHUNK_BYTES, size - offset))));
  }
  return { name, size, chunkBytes: CHUNK_BYTES, chunks };
}

/**
 * Copies `files` of a remote folder into `store`, and gives a folder that reads them from there.
 *
 * The store holds chunks, each named by its hash and hashed again before it is trusted. So a changed model, a
 * half-written copy and a copy damaged on disk all miss, whatever their names, sizes and dates.
 */
export async function cacheFolder(
  store: FileSystemDirectoryHandle,
  remote: Folder,
  { mode, files }: { mode: CacheMode; files: FileContents[] },
  task: Task,
): Promise<{ folder: Folder; report: CacheReport }> {
  const wanted = new Set(files.flatMap((file) => file.chunks));
  const wipedBytes = mode === 'cold' ? await wipe(store, wanted) : 0;
  await trim(store, wanted, OTHER_MODELS_BYTES);

  const counts = { fetchedBytes: 0, reusedBytes: 0, unstoredBytes: 0 };
  const total = files.reduce((sum, file) => sum + file.size, 0);
  /** Null where there was no room. */
  const held = new Map<string, File | null>();
  const sources = new Map<string, ByteSource>();
  for (const file of files) {
    const origin = await remote.open(file.name);
    if (origin?.size !== file.size) throw changedMeanwhile(file.name);
    for (const [index, hash] of file.chunks.entries()) {
      const done = counts.fetchedBytes + counts.reusedBytes;
      advance(task, { label: "Loading the browser's copy of the model", done, total, unit: 'bytes' });
      const offset = index * file.chunkBytes;
      const length = Math.min(file.chunkBytes, file.size - offset);
      if (held.has(hash)) continue;
      let chunk = await intactChunk(store, hash);
      counts[chunk ? 'reusedBytes' : 'fetchedBytes'] += length;
      if (!chunk) {
        const bytes = await origin.read(offset, length);
        if ((await sha256(bytes)) !== hash) throw changedMeanwhile(file.name);
        chunk = await storeChunk(store, hash, bytes, wanted);
      }
      if (!chunk) counts.unstoredBytes += length;
      held.set(hash, chunk);
    }
    sources.set(file.name, chunkedSource(file, held, origin));
  }

  const folder: Folder = { ...remote, open: async (name) => sources.get(name) ?? remote.open(name) };
  return { folder, report: { state: stateOf(counts), ...counts, wipedBytes } };
}

function stateOf({ fetchedBytes, reusedBytes }: { fetchedBytes: number; reusedBytes: number }): CacheReport['state'] {
  if (reusedBytes === 0) return 'cold';
  return fetchedBytes === 0 ? 'warm' : 'partial';
}

function chunkedSource(file: FileContents, held: Map<string, File | null>, origin: ByteSource): ByteSource {
  const { name, size, chunkBytes, chunks } = file;
  return {
    name,
    size,
    async read(offset, length) {
      requireRange(file, offset, length);
      const parts: Blob[] = [];
      for (let at = offset; at < offset + length;) {
        const chunk = held.get(chunks[Math.floor(at / chunkBytes)]);
        if (!chunk) return origin.read(offset, length);
        const start = at % chunkBytes;
        const count = Math.min(chunkBytes - start, offset + length - at);
        parts.push(chunk.slice(start, start + count));
        at += count;
      }
      return new Uint8Array(await (parts.length === 1 ? parts[0] : new Blob(parts)).arrayBuffer());
    },
  };
}

async function storedChunk(store: FileSystemDirectoryHandle, hash: string): Promise<File | null> {
  try {
    return await (await store.getFileHandle(hash)).getFile();
  } catch {
    return null;
  }
}

async function intactChunk(store: FileSystemDirectoryHandle, hash: string): Promise<File | null> {
  const chunk = await storedChunk(store, hash);
  const bytes = await chunk?.arrayBuffer().catch(() => null);
  return bytes && (await sha256(new Uint8Array(bytes))) === hash ? chunk : null;
}

/** Where the browser's quota is full, other models make way. Null where there is still no room. */
async function storeChunk(
  store: FileSystemDirectoryHandle,
  hash: string,
  bytes: Uint8Array,
  wanted: ReadonlySet<string>,
): Promise<File | null> {
  do {
    try {
      const handle = await store.getFileHandle(hash, { create: true });
      const writer = await handle.createWritable();
      await writer.write(bytes as Uint8Array<ArrayBuffer>);
      await writer.close();
      return await handle.getFile();
    } catch (error) {
      if ((error as Error).name !== 'QuotaExceededError') throw error;
    }
  } while ((await trim(store, wanted, 0)) > 0);
  return null;
}

/** Returns the bytes freed. */
async function wipe(store: FileSystemDirectoryHandle, hashes: Iterable<string>): Promise<number> {
  let freed = 0;
  for (const hash of hashes) {
    const size = (await storedChunk(store, hash))?.size;
    if (size === undefined) continue;
    await store.removeEntry(hash);
    freed += size;
  }
  return freed;
}

/** Keeps the newest `budget` bytes of the chunks that are not wanted. Returns the bytes freed. */
async function trim(store: FileSystemDirectoryHandle, wanted: ReadonlySet<string>, budget: number): Promise<number> {
  const others: File[] = [];
  for await (const name of store.keys()) {
    const chunk = wanted.has(name) ? null : await storedChunk(store, name);
    if (chunk) others.push(chunk);
  }
  const excess: string[] = [];
  let total = 0;
  for (const { name, size } of others.sort((a, b) => b.lastModified - a.lastModified)) {
    total += size;
    if (total > budget) excess.push(name);
  }
  return wipe(store, excess);
}

async function sha256(bytes: Uint8Array): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes as Uint8Array<ArrayBuffer>));
  return toHex(digest);
}

function changedMeanwhile(name: string): FaultlineError {
  const message = `${name} changed while it was being read. Wait for whatever writes it to finish, then run again.`;
  return new FaultlineError('file-changed', message, { file: name });
}
