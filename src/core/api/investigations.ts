import type { RunComparison } from '../history/compare-runs.ts';
import type { DiskUse } from '../history/run.ts';
import type { Action, LoopTask, OpenRequest, RollbackPreview } from '../investigation/actions.ts';
import type { Entry } from '../investigation/entries.ts';
import type { Insight } from '../investigation/insight.ts';
import type { InvestigationSummary, Overview } from '../investigation/overview.ts';
import type { ReportDocument, ReportFormat } from '../investigation/report/document.ts';
import type { Task } from '../task.ts';

export interface InvestigationsApi {
  /** Latest first. With `text`, those that hold all its words. */
  list(text?: string): Promise<InvestigationSummary[]>;
  insights(text?: string): Promise<Insight[]>;
  overview(id: string): Promise<Overview>;
  /** Returns the new one's ID. */
  open(request: OpenRequest, task: LoopTask): Promise<string>;
  /** Returns the entries that it added. */
  act(id: string, action: Action, task: LoopTask): Promise<Entry[]>;
  remove(id: string): Promise<void>;
  previewRollback(id: string, to: string): Promise<RollbackPreview>;
  /** The file that a traceback's frame names. */
  source(id: string, file: string): Promise<{ path: string; text: string }>;
  previewReport(id: string, format: ReportFormat): Promise<{ document: ReportDocument; text: string }>;
  exportReport(id: string, format: ReportFormat, path: string, task: Task): Promise<{ path: string; bytes: number }>;
  /** Returns the investigation's ID. */
  importBundle(path: string, task: Task): Promise<string>;
}

export interface HistoryApi {
  /** Starts `historyChanged` events, if they have not started. */
  watch(): Promise<void>;
  compare(leftRun: string, rightRun: string): Promise<RunComparison>;
  diskUse(): Promise<DiskUse>;
  /** Removes the traces that no investigation holds, and such runs from before an ISO date. Returns the bytes freed. */
  reclaim(runsBefore?: string): Promise<number>;
}

export interface HistoryEvents {
  /** This or another process has written to the history. */
  historyChanged: null;
}

export interface TerminalApi {
  /**
   * Runs a shell until it exits or the task is cancelled, and returns its exit code. It starts in the investigation's
   * folder, where there is one. `terminal` is a name that the caller makes up, for the other two calls.
   */
  run(
    request: { terminal: string; investigation?: string; columns: number; rows: number },
    task: LoopTask,
  ): Promise<number>;
  write(terminal: string, input: string): Promise<void>;
  resize(terminal: string, columns: number, rows: number): Promise<void>;
}
