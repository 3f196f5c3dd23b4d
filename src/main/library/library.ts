import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, resolve, sep } from 'node:path';
import type { CheckRequest, CheckResult } from '../../core/integrity/check-result.ts';
import type { LibraryEntry } from '../../core/integrity/library-entry.ts';
import { diskFolder } from '../files/disk.ts';
import { dataFolder } from '../files/paths.ts';
import type { Database } from '../history/database.ts';
import { openHistory } from '../history/history.ts';

export interface NewEntry {
  path: string;
  /** What its ID is made from. */
  name?: string;
  moreShards?: string[];
}

interface Row {
  id: string;
  path: string;
  moreShards: string;
  against: string | null;
  report: string | null;
  lastCheck: string | null;
}

const COLUMNS = 'id, path, more_shards AS moreShards, against, report, last_check AS lastCheck';
const LONGEST_ID = 60;

/** The models that the user has added, in the history's database. It holds their paths, not their files. */
export class Library {
  readonly #database: Database;
  readonly #uploads: string;

  constructor(folder = dataFolder()) {
    this.#database = openHistory(folder).database;
    this.#uploads = join(resolve(folder), 'uploads');
  }

  /** Newest first. */
  list(): LibraryEntry[] {
    return this.#database
      .all<Row>(`SELECT ${COLUMNS} FROM library ORDER BY sequence DESC`)
      .map((row) => this.#toEntry(row));
  }

  /** IDs are the same in any letter case. */
  get(id: string): LibraryEntry | null {
    const row = this.#database.get<Row>(`SELECT ${COLUMNS} FROM library WHERE id = ?`, id.toLowerCase());
    return row ? this.#toEntry(row) : null;
  }

  /** A path that is here already keeps its entry. */
  add({ path, name = diskFolder(path).name, moreShards = [] }: NewEntry): LibraryEntry {
    const shards = JSON.stringify(moreShards);
    return this.#database.write(() => {
      this.#database.run('UPDATE library SET more_shards = ? WHERE path = ?', shards, resolve(path));
      const known = this.#database.get<Row>(`SELECT ${COLUMNS} FROM library WHERE path = ?`, resolve(path));
      if (known) return this.#toEntry(known);
      const stem = idFor(name);
      let id = stem;
      for (let number = 2; id === 'demo' || this.get(id); number++) id = `${stem}-${number}`;
      this.#database.run('INSERT INTO library (id, path, more_shards) VALUES (?, ?, ?)', id, resolve(path), shards);
      return this.get(id) as LibraryEntry;
    });
  }

  /** Does nothing for a path that is not in the library. */
  noteCheck({ against, report }: CheckRequest, result: CheckResult, runId: string): void {
    const bytes = result.shards.reduce((sum, { size }) => sum + size, 0);
    const lastCheck = { runId, verdict: result.verdict, format: result.format, bytes, at: new Date().toISOString() };
    this.#database.run(
      'UPDATE library SET against = ?, report = ?, last_check = ? WHERE path = ?',
      result.against?.path ?? against ?? null,
      report ? resolve(report) : null,
      JSON.stringify(lastCheck),
      result.path,
    );
  }

  /** The user's own files are never touched. Files that were streamed in are removed with their last entry. */
  async remove(id: string): Promise<void> {
    const entry = this.get(id);
    if (!entry) return;
    this.#database.run('DELETE FROM library WHERE id = ?', entry.id);
    await this.discardIfUnused(entry.path);
  }

  /** Whether the path was streamed into the data folder. */
  isCopy(path: string): boolean {
    return this.#uploadOf(path) !== null;
  }

  /** Removes the drop that streamed this path in, unless an entry needs it. */
  async discardIfUnused(path: string): Promise<void> {
    const upload = this.#uploadOf(path);
    const needed = this.list().flatMap((entry) => [entry.path, entry.against ?? '', entry.report ?? '']);
    if (upload && !needed.some((each) => this.#uploadOf(each) === upload)) {
      await rm(upload, { recursive: true, force: true });
    }
  }

  /** The folder of the drop that streamed this path in, if one did. */
  #uploadOf(path: string): string | null {
    const route = relative(this.#uploads, path);
    const [first] = route.split(sep);
    return first === '' || first === '..' || isAbsolute(route) ? null : join(this.#uploads, first);
  }

  #toEntry({ lastCheck, moreShards, ...row }: Row): LibraryEntry {
    return {
      ...row,
      moreShards: JSON.parse(moreShards),
      isCopy: this.isCopy(row.path),
      lastCheck: lastCheck ? JSON.parse(lastCheck) : null,
    };
  }
}

/** Null where there is no data folder yet: looking something up does not make one. */
export function existingLibrary(): Library | null {
  return existsSync(join(dataFolder(), 'history.sqlite')) ? new Library() : null;
}

/** "HuggingFaceTB/SmolLM2 Q4.gguf" becomes "smollm2-q4". */
function idFor(name: string): string {
  const plain = basename(name)
    .replace(/\.(gguf|safetensors|bin)$/i, '')
    .normalize('NFKD')
    .replace(/\p{M}/gu, '');
  const id = plain
    .toLowerCase()
    .replace(/[^a-z0-9._]+/g, '-')
    .slice(0, LONGEST_ID)
    .replace(/^[-.]+|[-.]+$/g, '');
  return id || 'model';
}
