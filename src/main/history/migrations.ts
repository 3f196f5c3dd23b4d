import { DIAGNOSIS_RUN } from '../../core/diagnosis/result.ts';
import { isRecord } from '../../core/formats/json.ts';

/** Migration n takes the database from version n - 1 to n. Append only: a released one never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE runs (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    verdict TEXT,
    started_at TEXT NOT NULL,
    finished_at TEXT,
    owner_host TEXT,
    owner_pid INTEGER
  ) STRICT;
  CREATE INDEX runs_by_kind ON runs (kind, sequence);
  CREATE INDEX runs_in_progress ON runs (sequence) WHERE status = 'running';

  CREATE TABLE environments (hash TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;

  -- Apart from runs, so that a list never reads the large columns.
  CREATE TABLE run_details (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    environment TEXT NOT NULL REFERENCES environments (hash),
    request TEXT NOT NULL,
    result TEXT,
    error TEXT
  ) STRICT;

  CREATE TABLE run_traces (
    run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    role TEXT NOT NULL,
    hash TEXT NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (run_id, role)
  ) STRICT;
  `,
  `
  CREATE TABLE investigations (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL,
    phase TEXT NOT NULL,
    updated_at TEXT NOT NULL
  ) STRICT;

  -- An investigation is its entries, in order. They are only ever added, so two writers cannot undo each other.
  CREATE TABLE entries (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    investigation_id TEXT NOT NULL REFERENCES investigations (id) ON DELETE CASCADE,
    json TEXT NOT NULL
  ) STRICT;
  CREATE INDEX entries_by_investigation ON entries (investigation_id, sequence);

  CREATE TABLE investigation_runs (
    investigation_id TEXT NOT NULL REFERENCES investigations (id) ON DELETE CASCADE,
    run_id TEXT NOT NULL REFERENCES runs (id),
    PRIMARY KEY (run_id, investigation_id)
  ) STRICT;

  CREATE TABLE insights (id TEXT PRIMARY KEY, json TEXT NOT NULL) STRICT;

  CREATE VIRTUAL TABLE search USING fts5 (kind UNINDEXED, owner UNINDEXED, body, tokenize = 'porter unicode61');
  `,
  `
  CREATE TABLE library (
    sequence INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL UNIQUE,
    against TEXT,
    report TEXT,
    last_check TEXT
  ) STRICT;
  `,
  "ALTER TABLE library ADD COLUMN more_shards TEXT NOT NULL DEFAULT '[]';",
  `
  -- The files that a run judged, as they were then. They describe this machine alone, so no bundle holds them.
  CREATE TABLE run_stamps (run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE, json TEXT NOT NULL) STRICT;
  `,
  'ALTER TABLE library ADD COLUMN adapter TEXT;',
  `
  -- Null for a trace that is never deleted unasked: one of an earlier version, or from a bundle.
  ALTER TABLE run_traces ADD COLUMN cached_at TEXT;
  ALTER TABLE run_traces ADD COLUMN is_recomputed INTEGER NOT NULL DEFAULT 0;

  -- How to compute a run's tensors again. No bundle holds it, so nobody else's request is ever run.
  CREATE TABLE run_recipes (run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE, json TEXT NOT NULL) STRICT;
  `,
];

/** A diagnosis of release 0.1.0 has no `gaps`. They are filled in on reading, since a bundle can bring one at any time. */
export function upgradeResult<Result>(kind: string, result: Result): Result {
  return kind === DIAGNOSIS_RUN && isRecord(result) ? { ...result, gaps: result.gaps ?? [] } : result;
}
