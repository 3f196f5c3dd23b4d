import type { ErrorInfo } from '../errors.ts';
import { toHex } from '../hex.ts';

/** `failed` gave an error, not a verdict. `interrupted`: its process died first. */
export const RUN_STATUSES = ['running', 'finished', 'failed', 'cancelled', 'interrupted'] as const;
type RunStatus = (typeof RUN_STATUSES)[number];

/** Where a run happened, so that a working and a failing one can be compared. */
export interface Environment {
  os: string;
  arch: string;
  cpu: string;
  /** Versions, by program. */
  tools: Record<string, string>;
  adapter?: string;
  /** The working folder, from which the request's relative paths start. */
  folder: string;
  variables: Record<string, string>;
}

/** One row of the history. Times are ISO 8601, in UTC. */
export interface RunSummary {
  id: string;
  /** The command that made it: `diagnose`, `check`, `loop`. */
  kind: string;
  title: string;
  status: RunStatus;
  /** In that command's own words: `diverged`, `intact`, `red`. */
  verdict: string | null;
  startedAt: string;
  finishedAt: string | null;
}

interface StoredTrace {
  /** Its part in the run: `candidate`, `reference`, or for a few stages of one, `candidate near STAGE`. */
  role: string;
  /** SHA-256 of the file, in hex. */
  hash: string;
  size: number;
  /** False once its space has been reclaimed. */
  present: boolean;
}

export interface Run<Request = unknown, Result = unknown> extends RunSummary {
  request: Request;
  /** Null unless the run finished. */
  result: Result | null;
  error: ErrorInfo | null;
  environment: Environment;
  traces: StoredTrace[];
}

/** A result as its command gives it. Where it could not be saved, it has no `runId`, and a warning says why. */
export type Recorded<Result> = Omit<Result, 'runId'> & { runId?: string; warnings: string[] };

export interface RunQuery {
  kind?: string;
  /** Only runs whose title or verdict holds this text. */
  text?: string;
  limit: number;
  /** A run's ID: only older runs are listed. */
  before?: string;
}

export type VerdictTone = 'green' | 'red' | 'neutral';

const GREEN_VERDICTS = ['green', 'match', 'intact', 'passed', 'complete'];
const RED_VERDICTS = ['red', 'flaky', 'diverged', 'damaged', 'failed'];

export function verdictTone(verdict: string | null): VerdictTone {
  if (GREEN_VERDICTS.includes(verdict ?? '')) return 'green';
  return RED_VERDICTS.includes(verdict ?? '') ? 'red' : 'neutral';
}

/** Twelve hex digits: short enough to type, and unique across the machines that swap bundles. */
export function newId(): string {
  return toHex(crypto.getRandomValues(new Uint8Array(6)));
}
