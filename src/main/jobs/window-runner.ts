import type { Task } from '../../core/task.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { CandidateJob, CandidateRunner } from '../diagnosis/run-candidate.ts';
import { fileSource } from '../files/disk.ts';

/** Has the window make a run. Resolves to the path of its trace file, or to null where the window has no adapter. */
export type TraceFileMaker = (job: CandidateJob, task: Task) => Promise<string | null>;

export function runnerInWindow(makeTraceFile: TraceFileMaker): CandidateRunner {
  return async (job, task) => {
    const path = await makeTraceFile(job, task);
    return path === null ? null : readTraceFile(await fileSource(path));
  };
}
