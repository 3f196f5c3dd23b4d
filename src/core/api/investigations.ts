import type { Action, LoopTask, OpenRequest, RollbackPreview } from '../investigation/actions.ts';
import type { Entry } from '../investigation/entries.ts';
import type { Insight } from '../investigation/insight.ts';
import type { InvestigationSummary, Overview } from '../investigation/overview.ts';
import type { ReportDocument, ReportFormat, ReportTarget } from '../document/document.ts';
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
  exportReport(
    id: string,
    format: ReportFormat,
    target: ReportTarget,
    task: Task,
  ): Promise<{ path: string; bytes: number }>;
  /** Returns the investigation's ID. */
  importBundle(path: string, task: Task): Promise<string>;
}
