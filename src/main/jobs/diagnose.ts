import type { DiagnosisRequest, DiagnosisResult } from '../../core/diagnosis/result.ts';
import type { Task } from '../../core/task.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { CandidateJob, CandidateRunner } from '../diagnosis/run-candidate.ts';
import { runDiagnosis } from '../diagnosis/run-diagnosis.ts';
import { fileSource } from '../files/disk.ts';

/** Has the window make a run. Resolves to the path of its trace file, or to null where the window has no adapter. */
export type TraceFileMaker = (job: CandidateJob, task: Task) => Promise<string | null>;

export function diagnoseWithWindow(
  request: DiagnosisRequest,
  makeTraceFile: TraceFileMaker,
  task: Task,
): Promise<DiagnosisResult> {
  const runCandidate: CandidateRunner = async (job, runTask) => {
    const path = await makeTraceFile(job, runTask);
    return path === null ? null : readTraceFile(await fileSource(path));
  };
  return runDiagnosis(request, { runCandidate }, task);
}
