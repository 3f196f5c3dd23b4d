import type { Run, RunQuery, RunSummary } from '../history/run.ts';

export interface RunsApi {
  /** Newest first. */
  list(query: RunQuery): Promise<RunSummary[]>;
  /** By its ID or the start of it; an error where there is none. */
  get(id: string): Promise<Run>;
}
