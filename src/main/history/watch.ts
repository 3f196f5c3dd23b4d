import { Database } from './database.ts';
import type { History } from './history.ts';

const INTERVAL_MS = 300;

/** Calls back soon after any thread or process has written to the history. Returns the way to stop. */
export function watchHistory(history: History, onChange: () => void): () => void {
  // SQLite counts only what other connections commit, so the watcher has one of its own.
  const database = new Database(history.database.path);
  const readVersion = (): unknown => database.get<{ data_version: number }>('PRAGMA data_version')?.data_version;
  let seen = readVersion();
  const timer = setInterval(() => {
    try {
      // A process that is killed writes nothing.
      history.markInterrupted();
      // One that could only be read may have become writable.
      database.open();
      const version = readVersion();
      if (version !== seen) onChange();
      seen = version;
    } catch {
      // Whoever next reads the history gets the error, with its message.
    }
  }, INTERVAL_MS).unref();
  return () => {
    clearInterval(timer);
    database.close();
  };
}
