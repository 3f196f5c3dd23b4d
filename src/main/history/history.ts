import { createHash } from 'node:crypto';
import { hostname, uptime } from 'node:os';
import { join, resolve } from 'node:path';
import { describeError, FaultlineError } from '../../core/errors.ts';
import type { FileStamp } from '../../core/file-stamp.ts';
import { newId, type Environment, type Run, type RunQuery, type RunSummary } from '../../core/history/run.ts';
import { Redactor } from '../../core/investigation/redaction/redactor.ts';
import { dataFolder } from '../files/paths.ts';
import { isAlive } from '../process/is-alive.ts';
import { Database, fromHistory } from './database.ts';
import { describeEnvironment } from './environment.ts';
import { upgradeResult } from './migrations.ts';
import { runBegun, type BegunRun } from './run-begun.ts';
import { TraceFiles, type TraceFile } from './trace-files.ts';

export interface RunStart {
  kind: string;
  title: string;
  request: unknown;
  /** Added to what is recorded of every run: `{adapter}`, `{tools}`. */
  environment?: Partial<Environment>;
}

export interface RunEnd {
  verdict: string | null;
  result: unknown;
  /** Stored in its place, where it is too large. */
  keptResult?: unknown;
  /** Trace files, by role. */
  traces?: Record<string, Uint8Array>;
  /** Plain JSON, from which the command that made the run can compute its traces again. */
  recipe?: object;
  /** Of the files that the verdict is about. */
  stamps?: FileStamp[];
  /** Each replaces what the run began with. */
  title?: string;
  environment?: Partial<Environment>;
}

/** The arguments of `recordRun`, which needs the history, and of `recordVerdict`, which does not. */
export type PlannedRun<Result> = [start: RunStart, work: () => Promise<RunEnd & { result: Result }>];

/** A run that failed is shown as an error, since "failed" is also a verdict. */
const OUTCOME_WORDS = "coalesce(verdict, replace(status, 'failed', 'failed error'))";
const SUMMARY_COLUMNS = 'id, kind, title, status, verdict, started_at AS startedAt, finished_at AS finishedAt';
const BOOT_TIME_SLACK_MS = 60_000;

const histories = new Map<string, History>();

/** One for each folder and thread. Closing it is optional, and harmless to others who hold it. */
export function openHistory(folder?: string): History {
  const history = historyAt(folder);
  history.database.open();
  return history;
}

/** As `openHistory`, for work that can do without it: its file is not opened until it is used. */
export function historyAt(folder: string = process.env.FAULTLINE_HISTORY || dataFolder()): History {
  const history = histories.get(resolve(folder)) ?? new History(resolve(folder));
  if (histories.size === 0) process.once('exit', () => histories.forEach((each) => each.close()));
  histories.set(history.folder, history);
  return history;
}

/** Every run of every command. All that it stores is redacted first, and is on disk when the call returns. */
export class History {
  readonly folder: string;
  readonly database: Database;
  readonly traces: TraceFiles;

  constructor(folder: string) {
    this.folder = folder;
    this.database = new Database(join(folder, 'history.sqlite'));
    this.traces = new TraceFiles(join(folder, 'traces'));
  }

  /** It also knows the values of this process's secret variables. */
  redactor(moreSecrets: readonly string[] = []): Redactor {
    return Redactor.forVariables(process.env, moreSecrets);
  }

  /** Returns the run's ID. */
  saveRun(run: RunStart & RunEnd): string {
    return this.database.write(() => {
      const id = this.beginRun(run);
      this.finishRun(id, { verdict: run.verdict, result: run.result, traces: run.traces });
      return id;
    });
  }

  /** Follow with `finishRun` or `failRun`. If the process dies first, the run shows as interrupted. */
  beginRun({ kind, title, request, environment }: RunStart, id = newId()): string {
    this.insertRun({
      id,
      kind,
      title,
      status: 'running',
      verdict: null,
      startedAt: new Date().toISOString(),
      finishedAt: null,
      request,
      result: null,
      error: null,
      environment: describeEnvironment(environment),
      traces: [],
    });
    runBegun.publish({ folder: this.folder, id } satisfies BegunRun);
    return id;
  }

  finishRun(id: string, end: RunEnd): void {
    const { verdict, keptResult: result = end.result, traces = {}, recipe, stamps, title, environment } = end;
    const redactor = this.redactor();
    // Traces are written under the lock, so that reclaiming cannot take a file between its writing and its row.
    this.database.write(() => {
      this.#end(id, 'finished', verdict);
      this.database.run('UPDATE run_details SET result = ? WHERE run_id = ?', toJson(result, redactor), id);
      if (stamps) this.database.run('INSERT INTO run_stamps VALUES (?, ?)', id, JSON.stringify(stamps));
      if (recipe) this.database.run('INSERT INTO run_recipes VALUES (?, ?)', id, toJson(recipe, redactor));
      if (title) this.database.run('UPDATE runs SET title = ? WHERE id = ?', redactor.text(title), id);
      if (environment) {
        const hash = this.#saveEnvironment(describeEnvironment(environment), redactor);
        this.database.run('UPDATE run_details SET environment = ? WHERE run_id = ?', hash, id);
      }
      this.#addCopies(id, traces, false);
    });
  }

  /** Adds traces that were computed again, under each role that has none. Does nothing for a run that is gone. */
  addRecomputed(id: string, traces: Record<string, Uint8Array>): void {
    this.database.write(() => {
      const lacking = Object.entries(traces).filter(([role]) => !this.tracePath(id, role));
      if (this.recipeOf(id)) this.#addCopies(id, Object.fromEntries(lacking), true);
    });
  }

  /** Ends the run as cancelled or failed, by what was thrown. */
  failRun(id: string, thrown: unknown): void {
    const error = describeError(thrown);
    this.database.write(() => {
      this.#end(id, error.code === 'cancelled' ? 'cancelled' : 'failed', null);
      this.database.run('UPDATE run_details SET error = ? WHERE run_id = ?', toJson(error, this.redactor()), id);
    });
  }

  /** Begins a run, does the work, and finishes or fails the run. */
  async recordRun<End extends RunEnd>(
    start: RunStart,
    work: (id: string) => Promise<End>,
  ): Promise<End & { id: string }> {
    const id = this.beginRun(start);
    try {
      const end = await work(id);
      this.finishRun(id, end);
      return { ...end, id };
    } catch (error) {
      this.failRun(id, error);
      throw error;
    }
  }

  /** A whole run with its own ID and times, as a bundle holds it. One that is already here is left as it is. */
  insertRun(run: Run): void {
    const redactor = this.redactor();
    this.database.write(() => {
      const isNew = this.database.run(
        `INSERT OR IGNORE INTO runs (id, kind, title, status, verdict, started_at, finished_at, owner_host, owner_pid)
         VALUES (:id, :kind, :title, :status, :verdict, :startedAt, :finishedAt, :host, :pid)`,
        { ...run, title: redactor.text(run.title), host: hostname(), pid: process.pid },
      );
      if (!isNew) return;
      this.database.run(
        'INSERT INTO run_details (run_id, environment, request, result, error) VALUES (?, ?, ?, ?, ?)',
        run.id,
        this.#saveEnvironment(run.environment, redactor),
        ...[run.request, run.result, run.error].map((part) => toJson(part, redactor)),
      );
      for (const trace of run.traces) this.#linkTrace(run.id, trace.role, trace);
    });
  }

  /** Null where there is no such run. The type arguments are the caller's word for what its `kind` stores. */
  getRun<Request = unknown, Result = unknown>(id: string): Run<Request, Result> | null {
    this.markInterrupted();
    const row = this.database.get<RunSummary & Record<'request' | 'result' | 'error' | 'environment', string>>(
      `SELECT ${SUMMARY_COLUMNS}, request, result, error, json AS environment
       FROM runs JOIN run_details ON run_id = id JOIN environments ON hash = run_details.environment WHERE id = ?`,
      id,
    );
    if (!row) return null;
    const traces = this.database
      .all<TraceFile & { role: string }>('SELECT role, hash, size FROM run_traces WHERE run_id = ? ORDER BY role', id)
      .map((trace) => ({ ...trace, present: this.traces.has(trace.hash) }));
    const [request, result, error, environment] = [row.request, row.result, row.error, row.environment].map((json) =>
      JSON.parse(json),
    );
    return { ...row, request, result: upgradeResult(row.kind, result), error, environment, traces };
  }

  /** By its ID or the start of it. */
  requireRun<Request = unknown, Result = unknown>(idOrPrefix: string): Run<Request, Result> {
    return this.#require(idOrPrefix, (id) => this.getRun<Request, Result>(id));
  }

  /** As `requireRun`, without reading its large parts. */
  requireSummary(idOrPrefix: string): RunSummary {
    this.markInterrupted();
    const sql = `SELECT ${SUMMARY_COLUMNS} FROM runs WHERE id = ?`;
    return this.#require(idOrPrefix, (id) => this.database.get<RunSummary>(sql, id));
  }

  #require<Found>(idOrPrefix: string, read: (id: string) => Found | null | undefined): Found {
    const matches = this.idsStartingWith('runs', idOrPrefix);
    const run = matches.length === 1 ? read(matches[0]) : null;
    if (run) return run;
    const problem = matches.length > 1 ? 'More than one run starts with' : 'There is no run';
    throw new FaultlineError('no-such-run', `${problem} "${idOrPrefix}". "faultline history" lists them.`);
  }

  /** Two at most, which shows that a prefix is ambiguous. An empty one, as an unset shell variable gives, names none. */
  idsStartingWith(table: 'runs' | 'investigations' | 'insights', prefix: string): string[] {
    if (prefix === '') return [];
    // IDs are hex, so "g" sorts after anything that can follow the prefix.
    const sql = `SELECT id FROM ${table} WHERE id >= :prefix AND id < :prefix || 'g' LIMIT 2`;
    return this.database.all<{ id: string }>(sql, { prefix }).map(({ id }) => id);
  }

  /** Newest first. */
  listRuns({ kind, text, limit, before }: RunQuery): RunSummary[] {
    this.markInterrupted();
    const conditions = [
      kind ? 'kind = :kind' : 'TRUE',
      text ? `instr(lower(id || ' ' || title || ' ' || ${OUTCOME_WORDS}), lower(:text))` : 'TRUE',
      before ? 'sequence < (SELECT sequence FROM runs WHERE id = :before)' : 'TRUE',
    ];
    return this.database.all<RunSummary>(
      `SELECT ${SUMMARY_COLUMNS} FROM runs WHERE ${conditions.join(' AND ')} ORDER BY sequence DESC LIMIT :limit`,
      { kind, text, before, limit },
    );
  }

  /** Null where the run has no such trace, or its space was reclaimed. */
  tracePath(runId: string, role: string): string | null {
    const trace = this.database.get<TraceFile>(
      'SELECT hash FROM run_traces WHERE run_id = ? AND role = ?',
      runId,
      role,
    );
    return trace && this.traces.has(trace.hash) ? this.traces.path(trace.hash) : null;
  }

  /** Null where the run has none. */
  stampsOf(runId: string): FileStamp[] | null {
    const row = this.database.get<{ json: string }>('SELECT json FROM run_stamps WHERE run_id = ?', runId);
    return row ? JSON.parse(row.json) : null;
  }

  /** Null where the run has none. The type argument is the caller's word for what the run's `kind` stores. */
  recipeOf<Recipe>(runId: string): Recipe | null {
    const row = this.database.get<{ json: string }>('SELECT json FROM run_recipes WHERE run_id = ?', runId);
    return row ? JSON.parse(row.json) : null;
  }

  close(): void {
    this.database.close();
  }

  #end(id: string, status: Run['status'], verdict: string | null): void {
    const sql = 'UPDATE runs SET status = ?, verdict = ?, finished_at = ? WHERE id = ?';
    this.database.run(sql, status, verdict, new Date().toISOString(), id);
  }

  #addCopies(id: string, traces: Record<string, Uint8Array>, isRecomputed: boolean): void {
    const [redactor, now] = [this.redactor(), new Date().toISOString()];
    for (const [role, bytes] of Object.entries(traces)) {
      this.#linkTrace(id, role, this.traces.add(bytes, redactor), now, isRecomputed);
    }
  }

  /** Without `cachedAt`, the trace is outside the budget. */
  #linkTrace(id: string, role: string, file: TraceFile, cachedAt: string | null = null, isRecomputed = false): void {
    const sql = 'INSERT OR REPLACE INTO run_traces VALUES (?, ?, ?, ?, ?, ?)';
    this.database.run(sql, id, role, file.hash, file.size, cachedAt, Number(isRecomputed));
  }

  #saveEnvironment(environment: Environment, redactor: Redactor): string {
    const json = toJson(environment, redactor);
    const hash = createHash('sha256').update(json).digest('hex');
    this.database.run('INSERT OR IGNORE INTO environments VALUES (?, ?)', hash, json);
    return hash;
  }

  /** Ends the runs whose process has died. */
  markInterrupted(): void {
    const running = this.database.all<{ id: string; pid: number; startedAt: string }>(
      "SELECT id, owner_pid AS pid, started_at AS startedAt FROM runs WHERE status = 'running' AND owner_host = ?",
      hostname(),
    );
    for (const { id, pid, startedAt } of running) {
      const isFromEarlierBoot = Date.parse(startedAt) < Date.now() - uptime() * 1000 - BOOT_TIME_SLACK_MS;
      if (!isFromEarlierBoot && isAlive(pid)) continue;
      const sql = "UPDATE runs SET status = 'interrupted' WHERE id = ? AND status = 'running'";
      // A history that cannot be written can still be read.
      fromHistory(() => this.database.run(sql, id));
    }
  }
}

/** As `--json` prints it, so NaN and infinities become null. */
function toJson(value: unknown, redactor: Redactor): string {
  return JSON.stringify(redactor.value(value ?? null));
}
