// A conversion's journal is its first file and the last thing it removes. While one is there, the output is unfinished,
// however whole it looks.
import { readdir, readFile, stat, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { fieldsOf } from '../../core/formats/text.ts';
import { isAlive } from '../process/is-alive.ts';
import { JOURNAL_FILE, journalName, type Output } from './output-names.ts';

export interface Journal {
  /** The names of the files that the conversion may have written, or meant to replace. */
  files: string[];
  isRunning: boolean;
}

/** A running conversion touches its journal this often. */
const HEARTBEAT_MS = 5000;
const SILENCE_MS = 6 * HEARTBEAT_MS;

export function journalText(source: string, files: readonly string[]): string {
  const startedAt = new Date().toISOString();
  return JSON.stringify({ schemaVersion: 1, source, startedAt, host: hostname(), pid: process.pid, files }, null, 2);
}

/** Null where there is none. One that was cut short lists no files. */
export async function readJournal(output: Output): Promise<Journal | null> {
  const path = join(output.folder, journalName(output));
  const stats = await stat(path).catch(() => null);
  if (!stats?.isFile()) return null;
  const parsed: unknown = await readFile(path, 'utf8')
    .then(JSON.parse)
    .catch(() => null);
  const { files, host, pid } = fieldsOf(parsed);
  const mayBeAlive = host === hostname() ? isAlive(Number(pid)) : host !== undefined;
  return {
    files: Array.isArray(files) ? files.map(String) : [],
    isRunning: mayBeAlive && Date.now() - stats.mtimeMs < SILENCE_MS,
  };
}

/** The journal of a conversion to `path`, or of one into that folder. */
export async function findUnfinished(path: string): Promise<{ output: Output; journal: Journal } | null> {
  const inside = (await readdir(path).catch(() => [])).filter((name) => name.endsWith(`.${JOURNAL_FILE}`));
  const outputs: Output[] = [
    { folder: path },
    { folder: dirname(path), file: basename(path) },
    ...inside.map((name) => ({ folder: path, file: name.slice(0, -JOURNAL_FILE.length - 1) })),
  ];
  for (const output of outputs) {
    const journal = await readJournal(output);
    if (journal) return { output, journal };
  }
  return null;
}

/**
 * Shows other processes that the conversion is running, until the returned function is called. That sets the journal's
 * time far back, which works on a full disk too.
 */
export function startHeartbeat(output: Output): () => Promise<void> {
  const touch = (time: Date): Promise<void> =>
    utimes(join(output.folder, journalName(output)), time, time).catch(() => {});
  let lastTouch = Promise.resolve();
  const timer = setInterval(() => (lastTouch = touch(new Date())), HEARTBEAT_MS).unref();
  return async () => {
    clearInterval(timer);
    await lastTouch;
    await touch(new Date(Date.now() - 1000 * SILENCE_MS));
  };
}
