import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import type { FileStamp } from '../../core/file-stamp.ts';
import type { CheckRequest, CheckResult } from '../../core/integrity/check-result.ts';
import type { LibraryEntry } from '../../core/integrity/library-entry.ts';
import { diskFolder } from '../files/disk.ts';
import { dataFolder } from '../files/paths.ts';
import { fromHistory, type Database } from '../history/database.ts';
import { openHistory } from '../history/history.ts';
import { idFor } from './ids.ts';
import { isCopy } from './uploads.ts';

interface NewEntry {
  path: string;
  /** What its ID is made from. A number is added where that is taken. */
  name?: string;
  moreShards?: string[];
}

interface Row {
  id: string;
  path: string;
  moreShards: string;
  against: string | null;
  adapter: string | null;
  report: string | null;
  lastCheck: string | null;
}

const COLUMNS = `id, path, more_shards AS moreShards, against, adapter, report, json_remove(last_check, '$.stamps') AS lastCheck`;

/** The models that the user has added, in the history's database. It holds their paths, not their files. */
export class Library {
  readonly #database: Database;

  constructor(folder = dataFolder()) {
    this.#database = openHistory(folder).database;
  }

  /** Newest first. */
  list(): LibraryEntry[] {
    return this.#database.all<Row>(`SELECT ${COLUMNS} FROM library ORDER BY sequence DESC`).map(toEntry);
  }

  /** IDs are the same in any letter case. */
  get(id: string): LibraryEntry | null {
    const row = this.#database.get<Row>(`SELECT ${COLUMNS} FROM library WHERE id = ?`, id.toLowerCase());
    return row ? toEntry(row) : null;
  }

  require(id: string): LibraryEntry {
    const entry = this.get(id);
    if (entry) return entry;
    throw new FaultlineError('not-found', `The library has no model "${id}". "faultline library" lists them.`);
  }

  at(path: string): LibraryEntry | null {
    const row = this.#database.get<Row>(`SELECT ${COLUMNS} FROM library WHERE path = ?`, resolve(path));
    return row ? toEntry(row) : null;
  }

  /** A path that is here already keeps its entry. */
  add({ path, name = diskFolder(path).name, moreShards }: NewEntry): LibraryEntry {
    return this.#database.write(() => {
      const known = this.at(path);
      if (known) return this.setFiles(known.id, known.path, moreShards ?? known.moreShards);
      const stem = idFor(name);
      let id = stem;
      for (let number = 2; id === 'demo' || this.get(id); number++) id = `${stem}-${number}`;
      const shards = JSON.stringify(moreShards ?? []);
      this.#database.run('INSERT INTO library (id, path, more_shards) VALUES (?, ?, ?)', id, resolve(path), shards);
      return this.require(id);
    });
  }

  /** The user will go on to use this name, so it is an error where it would not stand for this path. */
  addAs(name: string, path: string): LibraryEntry {
    const id = idFor(name);
    return this.#database.write(() => {
      const [holder, known] = [this.get(id), this.at(path)];
      if (id === 'demo') throw nameTaken('"demo" stands for the built-in model. Choose another name.');
      if (holder && holder.id !== known?.id) {
        throw nameTaken(
          `"${id}" already stands for ${holder.path}. Choose another name, or run "faultline library remove ${id}" first.`,
        );
      }
      if (known && known.id !== id) {
        throw nameTaken(
          `${known.path} is already in the library as "${known.id}". Use that, or run "faultline library remove ${known.id}" first.`,
        );
      }
      return this.add({ path, name });
    });
  }

  /** Other files have no verdict yet. */
  setFiles(id: string, path: string, moreShards: string[]): LibraryEntry {
    this.#database.run(
      `UPDATE library SET path = :path, more_shards = :shards, last_check = NULL
       WHERE id = :id AND (path != :path OR more_shards != :shards)`,
      { id, path, shards: JSON.stringify(moreShards) },
    );
    return this.require(id);
  }

  /** Does nothing unless an entry stands for just the files that were checked. */
  noteCheck(request: CheckRequest, result: CheckResult, runId: string, stamps: FileStamp[] | null): void {
    const { verdict, format, notGiven = [] } = result;
    const given = result.shards.length;
    const lastCheck: LibraryEntry['lastCheck'] = {
      runId,
      verdict,
      format,
      bytes: result.shards.reduce((sum, { size }) => sum + size, 0),
      at: new Date().toISOString(),
      shards: notGiven.length > 0 ? { given, total: given + notGiven.length } : undefined,
    };
    this.#database.run(
      'UPDATE library SET against = ?, adapter = ?, report = ?, last_check = ? WHERE path = ? AND more_shards = ?',
      result.against?.path ?? request.against ?? null,
      result.against?.adapter ?? request.adapter ?? null,
      request.report ? resolve(request.report) : null,
      JSON.stringify({ ...lastCheck, stamps }),
      result.path,
      JSON.stringify((request.moreShards ?? []).map((path) => resolve(path))),
    );
  }

  /** Of the files that the latest check read. Null for a check by a version that kept none. */
  stampsOf(id: string): FileStamp[] | null {
    const sql = `SELECT last_check -> '$.stamps' AS json FROM library WHERE id = ?`;
    return JSON.parse(this.#database.get<{ json: string | null }>(sql, id)?.json ?? 'null');
  }

  /** Touches no file. */
  forget(id: string): void {
    this.#database.run('DELETE FROM library WHERE id = ?', id);
  }
}

/** Null where there is no usable history: looking something up neither makes a data folder nor needs one. */
export function existingLibrary(): Library | null {
  return existsSync(join(dataFolder(), 'history.sqlite')) ? (fromHistory(() => new Library()) ?? null) : null;
}

function toEntry({ lastCheck, moreShards, adapter, ...row }: Row): LibraryEntry {
  return {
    ...row,
    ...(adapter !== null && { adapter }),
    moreShards: JSON.parse(moreShards),
    isCopy: isCopy(row.path),
    lastCheck: lastCheck ? JSON.parse(lastCheck) : null,
  };
}

function nameTaken(message: string): FaultlineError {
  return new FaultlineError('name-taken', message);
}
