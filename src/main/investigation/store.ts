import { validate } from '../../core/config/validate.ts';
import { FaultlineError } from '../../core/errors.ts';
import { leaves } from '../../core/formats/json.ts';
import { newId } from '../../core/history/run.ts';
import { factSchema, type Entry, type Fact } from '../../core/investigation/entries.ts';
import { isSolved, phaseOf } from '../../core/investigation/gates.ts';
import { replay, runIdsIn, type Investigation } from '../../core/investigation/investigation.ts';
import type { InvestigationSummary } from '../../core/investigation/overview.ts';
import type { History } from '../history/history.ts';
import { removeSnapshots } from './git/snapshots.ts';

const SUMMARY_COLUMNS = 'id, title, phase, updated_at AS updatedAt';
/** Hashes and bookkeeping, which nobody searches for. */
const UNSEARCHED = /^(?:id|at|type|evidence|baseline|alone|inSuite|withFix|withoutFix|original|git|diff)$/;

/** Each word, quoted so that it is never read as query syntax, and matched as a prefix. */
export function searchQuery(words: readonly string[], operator: 'AND' | 'OR'): string {
  return words.map((word) => `"${word.replaceAll('"', '""')}"*`).join(` ${operator} `);
}

export function searchWords(text: string): string[] {
  return (text.match(/[\p{L}\p{N}]+/gu) ?? []).slice(0, 20);
}

/** Latest first. With `text`, those that hold all of its words, in any of their entries. */
export function listInvestigations(history: History, text = ''): InvestigationSummary[] {
  const words = searchWords(text);
  const holdsWord = "id IN (SELECT owner FROM search WHERE search MATCH ? AND kind = 'investigation')";
  const rows = history.database.all<Omit<InvestigationSummary, 'solved'>>(
    `SELECT ${SUMMARY_COLUMNS} FROM investigations WHERE ${['TRUE', ...words.map(() => holdsWord)].join(' AND ')} ORDER BY updated_at DESC`,
    ...words.map((word) => searchQuery([word], 'AND')),
  );
  return rows.map((row) => {
    if (row.phase !== 'closed') return { ...row, solved: false };
    const investigation = replay(row.id, readEntries(history, row.id));
    return { ...row, phase: phaseOf(investigation), solved: isSolved(investigation) };
  });
}

export function readEntries({ database }: History, id: string): Entry[] {
  const rows = database.all<{ json: string }>(
    'SELECT json FROM entries WHERE investigation_id = ? ORDER BY sequence',
    id,
  );
  return rows.map(({ json }) => JSON.parse(json) as Entry);
}

/** By its ID or the start of it. */
export function loadInvestigation(history: History, idOrPrefix: string): Investigation {
  const matches = history.idsStartingWith('investigations', idOrPrefix);
  if (matches.length === 1) return replay(matches[0], readEntries(history, matches[0]));
  const problem = matches.length > 1 ? 'More than one investigation starts with' : 'There is no investigation';
  throw new FaultlineError(
    'no-such-investigation',
    `${problem} "${idOrPrefix}". "faultline investigate list" lists them.`,
  );
}

/** Adds entries, all or none, and makes the investigation if it is new. An entry that is already here is skipped. */
export function insertEntries(history: History, id: string, entries: readonly Entry[]): Investigation {
  const { database } = history;
  const redactor = history.redactor();
  return database.write(() => {
    database.run("INSERT OR IGNORE INTO investigations VALUES (?, '', '', '')", id);
    for (const entry of entries.map((each) => redactor.value(each))) {
      const sql = 'INSERT OR IGNORE INTO entries (id, investigation_id, json) VALUES (?, ?, ?)';
      if (!database.run(sql, entry.id, id, JSON.stringify(entry))) continue;
      const searched = leaves(entry).filter(({ keys }) => !UNSEARCHED.test(keys[0]));
      const texts = searched.flatMap(({ value }) => value).filter((value) => typeof value === 'string');
      database.run("INSERT INTO search VALUES ('investigation', ?, ?)", id, texts.join('\n'));
      for (const runId of runIdsIn(entry)) {
        database.run('INSERT OR IGNORE INTO investigation_runs SELECT ?, id FROM runs WHERE id = ?', id, runId);
      }
    }
    const investigation = replay(id, readEntries(history, id));
    const update = 'UPDATE investigations SET title = ?, phase = ?, updated_at = ? WHERE id = ?';
    database.run(update, investigation.title, phaseOf(investigation), new Date().toISOString(), id);
    return investigation;
  });
}

export function addFacts(history: History, id: string, facts: readonly Fact[]): Investigation {
  const at = new Date().toISOString();
  const entries = facts.map((fact) => ({
    ...validate(factSchema, fact, { name: `the "${fact.type}" entry` }),
    id: newId(),
    at,
  }));
  return insertEntries(history, id, entries);
}

/** Its runs and its insight stay. */
export function removeInvestigation(history: History, id: string): void {
  const { database } = history;
  database.write(() => {
    database.run("DELETE FROM search WHERE kind = 'investigation' AND owner = ?", id);
    database.run('DELETE FROM investigations WHERE id = ?', id);
    // The index keeps a deleted row's words until its parts are merged.
    database.run("INSERT INTO search (search) VALUES ('optimize')");
  });
  database.emptyLog();
  removeSnapshots(history, id);
}
