import { existsSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Sqlite from 'better-sqlite3';
import { FaultlineError } from '../../core/errors.ts';
import { makeFolder } from '../files/make-folder.ts';
import { MIGRATIONS } from './migrations.ts';

const BUSY_TIMEOUT_MS = 30_000;
const UNAVAILABLE_CODES =
  /^SQLITE_(FULL|IOERR|CANTOPEN|READONLY|BUSY|PERM)|^E(ACCES|PERM|ROFS|NOSPC|DQUOT|FBIG|IO|NOTDIR|NOENT|EXIST)$/;

/** The offset in a database's header of the two bytes that are 2 with a write-ahead log, and 1 without. */
const JOURNAL_MODE_OFFSET = 18;

/** Whether the history itself is unavailable, damaged or too new. */
export function isHistoryError(error: unknown): error is FaultlineError {
  return error instanceof FaultlineError && error.code.startsWith('history-');
}

/** For a use of the history that its caller can do without. Undefined where the history cannot be used. */
export function fromHistory<Value>(use: () => Value): Value | undefined {
  try {
    return use();
  } catch (error) {
    return unlessHistoryError(error);
  }
}

/** The same, for a promise's `catch`. */
export function unlessHistoryError(error: unknown): undefined {
  if (isHistoryError(error)) return undefined;
  throw error;
}

/**
 * The SQLite file: checked and migrated on first use, and opened again if it is used after `close`. In a folder that is
 * read-only or full, it can be read but not written.
 */
export class Database {
  readonly path: string;
  #connection: Sqlite.Database | null = null;
  /** Why the connection is to a copy in memory, if it is. Each `open` then tries the file again. */
  #unwritable: Error | null = null;
  readonly #statements = new Map<string, Sqlite.Statement>();

  constructor(path: string) {
    this.path = path;
  }

  open(): Sqlite.Database {
    if (this.#connection && !this.#unwritable) return this.#connection;
    try {
      const connection = this.#explained(() => connect(this.path));
      this.close();
      this.#connection = connection;
    } catch (error) {
      const isUnavailable = isHistoryError(error) && error.code === 'history-unavailable';
      this.#connection ??= isUnavailable ? copyInMemory(this.path) : null;
      if (!this.#connection) throw error;
      this.#unwritable = error as Error;
    }
    return this.#connection;
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#explained(() => this.#prepare(sql).all(...values) as Row[]);
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.#explained(() => this.#prepare(sql).get(...values) as Row | undefined);
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: unknown[]): number {
    return this.#explained(() => this.#prepare(sql).run(...values).changes);
  }

  /** One transaction, on disk when this returns. It takes the write lock first, so what it reads stays true. */
  write<T>(work: () => T): T {
    return this.#explained(() => this.open().transaction(work).immediate());
  }

  /** Moves the write-ahead log into the file and empties it, so that it keeps no copy of deleted rows. */
  emptyLog(): void {
    this.get('PRAGMA wal_checkpoint(TRUNCATE)');
  }

  close(): void {
    if (!this.#connection) return;
    this.#connection.close();
    this.#connection = null;
    this.#statements.clear();
    if (!this.#unwritable) markChecked(this.path);
    this.#unwritable = null;
  }

  #prepare(sql: string): Sqlite.Statement {
    const statement = this.#statements.get(sql) ?? this.open().prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  #explained<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      const { code = '', message } = error as NodeJS.ErrnoException;
      if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) throw corruptError(this.path, message);
      if (code === 'SQLITE_READONLY' && this.#unwritable) throw this.#unwritable;
      if (!UNAVAILABLE_CODES.test(code)) throw error;
      throw new FaultlineError(
        'history-unavailable',
        `The history at ${this.path} cannot be used (${message}). Check its permissions and free space, or set FAULTLINE_HOME to another folder.`,
        { path: this.path },
      );
    }
  }
}

function corruptError(path: string, reason: string): FaultlineError {
  return new FaultlineError(
    'history-corrupt',
    `The history at ${path} is damaged (${reason}), and was left as it is. Restore a backup, or move it away to start a new one.`,
    { path },
  );
}

function connect(path: string): Sqlite.Database {
  makeFolder(dirname(path), 0o700);
  if (existsSync(path)) inspect(path);
  const connection = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  try {
    useWriteAheadLog(connection);
    connection.pragma('synchronous = FULL');
    connection.pragma('foreign_keys = ON');
    connection.pragma('secure_delete = ON');
    if (versionOf(connection) < MIGRATIONS.length) migrate(connection, path);
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** SQLite cannot read a file without making two more beside it. Null where the file alone is not the whole history. */
function copyInMemory(path: string): Sqlite.Database | null {
  try {
    if (statSync(`${path}-wal`, { throwIfNoEntry: false })?.size) return null;
    const copy = new Sqlite(readFileSync(path).fill(1, JOURNAL_MODE_OFFSET, JOURNAL_MODE_OFFSET + 2));
    if (versionOf(copy) > MIGRATIONS.length) return null;
    for (const migration of MIGRATIONS.slice(versionOf(copy))) copy.exec(migration);
    copy.pragma('query_only = ON');
    return copy;
  } catch {
    return null;
  }
}

/** SQLite does not wait for a lock when it changes journal mode, which two first starts may do at once. */
function useWriteAheadLog(connection: Sqlite.Database): void {
  const deadline = Date.now() + BUSY_TIMEOUT_MS;
  for (;;) {
    try {
      connection.pragma('journal_mode = WAL');
      return;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'SQLITE_BUSY' || Date.now() > deadline) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

function versionOf(connection: Sqlite.Database): number {
  return connection.pragma('user_version', { simple: true }) as number;
}

/** Read-only, since even closing a writable connection changes the file. */
function inspect(path: string): void {
  const connection = new Sqlite(path, { readonly: true, timeout: BUSY_TIMEOUT_MS });
  try {
    const { version, tables } = connection
      .prepare(
        'SELECT user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables FROM pragma_user_version',
      )
      .get() as { version: number; tables: number };
    if (version > MIGRATIONS.length) {
      throw new FaultlineError(
        'history-too-new',
        `The history at ${path} was written by a newer Faultline (format ${version}; this one reads up to ${MIGRATIONS.length}), ` +
          'and was left as it is. Update Faultline, or set FAULTLINE_HOME to another folder.',
        { path, version },
      );
    }
    if (version <= 0 && tables > 0) throw corruptError(path, "it is another program's database");
    if (isMarkedChecked(path)) return;
    const verdict = connection.pragma('quick_check(1)', { simple: true }) as string;
    if (verdict !== 'ok') throw corruptError(path, verdict.replace(/^\*.*\n/, ''));
    markChecked(path);
  } finally {
    connection.close();
  }
}

// A check reads the whole file, so it runs only when the file has changed since Faultline last checked or closed it.
function fingerprint(path: string): string {
  const { size, mtimeNs } = statSync(path, { bigint: true });
  return `${size} ${mtimeNs}`;
}

function isMarkedChecked(path: string): boolean {
  return existsSync(`${path}.checked`) && readFileSync(`${path}.checked`, 'utf8') === fingerprint(path);
}

function markChecked(path: string): void {
  try {
    writeFileSync(`${path}.checked`, fingerprint(path));
  } catch {
    // Without the mark, the next start checks the file again.
  }
}

function migrate(connection: Sqlite.Database, path: string): void {
  const apply = connection.transaction(() => {
    // Read again under the lock: another process may have migrated it meanwhile.
    const version = versionOf(connection);
    if (version >= MIGRATIONS.length) return;
    if (version > 0) backUp(path, `${path}.v${version}.backup`);
    for (const migration of MIGRATIONS.slice(version)) connection.exec(migration);
    connection.pragma(`user_version = ${MIGRATIONS.length}`);
  });
  apply.immediate();
}

function backUp(path: string, destination: string): void {
  const partial = `${destination}.partial`;
  rmSync(partial, { force: true });
  const reader = new Sqlite(path, { readonly: true, timeout: BUSY_TIMEOUT_MS });
  try {
    reader.prepare('VACUUM INTO ?').run(partial);
  } finally {
    reader.close();
  }
  renameSync(partial, destination);
}
