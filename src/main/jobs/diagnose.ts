import type { DiagnosisRequest, DiagnosisResult } from '../../core/diagnosis/result.ts';
import type { Task } from '../../core/task.ts';
import { runDiagnosis } from '../diagnosis/run-diagnosis.ts';
import { runnerInWindow, type TraceFileMaker } from './window-runner.ts';

export function diagnoseWithWindow(
  request: DiagnosisRequest,
  makeTraceFile: TraceFileMaker,
  task: Task,
): Promise<DiagnosisResult> {
  return runDiagnosis(request, { runCandidate: runnerInWindow(makeTraceFile) }, task);
}
