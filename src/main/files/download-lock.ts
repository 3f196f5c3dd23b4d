import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { advance, type Task } from '../../core/task.ts';
import { makeFolder } from './make-folder.ts';

const POLL_MS = 200;

/**
 * Waits until no other thread or process is downloading the file. Node has no `flock`, so the lock is an empty SQLite
 * database: the system frees that one too when its holder is killed.
 */
export async function lockDownload(path: string, name: string, task: Task): Promise<Disposable> {
  makeFolder(dirname(path));
  const database = new Sqlite(path, { timeout: 0 });
  try {
    while (isHeld(database)) {
      advance(task, { label: `Waiting for another download of ${name}` });
      await sleep(POLL_MS, undefined, { signal: task.signal });
    }
  } catch (error) {
    database.close();
    throw error;
  }
  return { [Symbol.dispose]: () => void database.close() };
}

/** Takes the lock where it is free. On a file system that has no locks, the file's hash is the only safeguard. */
function isHeld(database: Sqlite.Database): boolean {
  try {
    database.exec('PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE');
    return false;
  } catch (error) {
    return (error as { code?: string }).code === 'SQLITE_BUSY';
  }
}
