// A conversion's journal is its first file and the last thing it removes. Only what it lists is ever cleaned up.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { readdir, readFile, stat, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { fieldsOf } from '../../core/formats/json.ts';
import { isAlive } from '../process/is-alive.ts';
import { isModelFile, JOURNAL_FILE, journalName, keystoneName, outputPath, type Output } from './output-names.ts';

export interface JournaledFiles {
  /** The names of the new model's files. */
  files: string[];
  /** The names of the earlier model's files, which go once the new one has taken its place. */
  replaces: string[];
  /** Version 1 wrote straight to the output, with no draft. */
  wroteInPlace?: boolean;
}

export interface Journal extends JournaledFiles {
  isRunning: boolean;
}

/** A running conversion touches its journal this often. */
const HEARTBEAT_MS = 5000;
const SILENCE_MS = 6 * HEARTBEAT_MS;

export function alreadyRunning(output: Output): FaultlineError {
  const path = outputPath(output);
  const message = `Another conversion is writing ${path}. Wait for it to end, or stop it.`;
  return new FaultlineError('conversion-running', message, { path });
}

/** Of two conversions that start at once, only one can. */
export function createJournal(output: Output, source: string, names: JournaledFiles): void {
  const path = join(output.folder, journalName(output));
  const writer = { startedAt: new Date().toISOString(), host: hostname(), pid: process.pid };
  try {
    writeFileSync(path, JSON.stringify({ schemaVersion: 2, source, ...writer, ...names }, null, 2), {
      flag: 'wx',
      flush: true,
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') throw alreadyRunning(output);
    rmSync(path, { force: true });
    throw error;
  }
}

/** Null where there is none. One that was cut short lists no files. */
export async function openJournal(output: Output): Promise<Journal | null> {
  const path = join(output.folder, journalName(output));
  const stats = await stat(path).catch(() => null);
  if (!stats?.isFile()) return null;
  const parsed: unknown = await readFile(path, 'utf8')
    .then(JSON.parse)
    .catch(() => null);
  const { schemaVersion, files, replaces, host, pid } = fieldsOf(parsed);
  const modelFiles = (list: unknown): string[] =>
    Array.isArray(list) ? list.map(String).filter((name) => isModelFile(output, name)) : [];
  const mayBeAlive = host === hostname() ? isAlive(Number(pid)) : host !== undefined;
  return {
    files: modelFiles(files),
    replaces: modelFiles(replaces),
    wroteInPlace: schemaVersion === 1,
    isRunning: mayBeAlive && Date.now() - stats.mtimeMs < SILENCE_MS,
  };
}

/** The journal of an output that is unfinished. A model beside a draft is whole: the earlier one, or the new. */
export async function readJournal(output: Output): Promise<Journal | null> {
  const journal = await openJournal(output);
  const holdsModel = !journal?.wroteInPlace && existsSync(join(output.folder, keystoneName(output)));
  return holdsModel ? null : journal;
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
