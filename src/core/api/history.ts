import type { RunComparison } from '../history/compare-runs.ts';
import type { DiskUse } from '../history/disk-use.ts';
import type { FileState } from '../history/run-files.ts';
import type { ReportTarget } from '../document/document.ts';
import type { Task } from '../task.ts';
import type { Run, RunQuery, RunSummary } from '../history/run.ts';

export interface HistoryApi {
  /** Newest first. */
  listRuns(query: RunQuery): Promise<(RunSummary & FileState)[]>;
  /** By its ID or the start of it; an error where there is none. */
  getRun(id: string): Promise<Run>;
  /** A run without its large parts, and whether its files are still those that it judged. */
  getState(id: string): Promise<RunSummary & FileState>;
  /** Starts `historyChanged` events, if they have not started. */
  watch(): Promise<void>;
  compare(leftRun: string, rightRun: string): Promise<RunComparison>;
  /** An error where an investigation holds it. */
  deleteRun(id: string): Promise<void>;
  /** Writes reports of a check or a diagnosis, each in the format that its name gives. Returns their paths. */
  exportRun(id: string, targets: ReportTarget[], task: Task): Promise<string[]>;
  diskUse(): Promise<DiskUse>;
  /** Removes caches, the traces that no investigation holds, and such runs before an ISO date. Returns the bytes freed. */
  reclaim(runsBefore: string | undefined, task: Task): Promise<number>;
}

export interface HistoryEvents {
  /** This or another process has written to the history. */
  historyChanged: null;
}
