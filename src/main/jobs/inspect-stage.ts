import type { InspectionRequest, StageInspection } from '../../core/api/diagnosis.ts';
import type { DiagnosisRequest, DiagnosisResult, TraceRole } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { expertChoices } from '../../core/inspection/expert-choices.ts';
import { inspectTensor } from '../../core/inspection/inspect-tensor.ts';
import { topLogits } from '../../core/inspection/top-logits.ts';
import { EXPERT_STEPS } from '../../core/model/blocks/experts.ts';
import type { Tokenizer } from '../../core/model/model.ts';
import type { Task } from '../../core/task.ts';
import { hasHeads, parseStepName } from '../../core/trace/boundaries.ts';
import { readTraceFile } from '../../core/trace/trace-file.ts';
import type { Recording } from '../../core/trace/trace.ts';
import { fileSource } from '../files/disk.ts';
import { openHistory } from '../history/history.ts';
import { openModel } from '../models/resolve.ts';

export async function inspectStage({ runId, name, against }: InspectionRequest, task: Task): Promise<StageInspection> {
  const { request, result } = openHistory().requireRun<DiagnosisRequest, DiagnosisResult>(runId);
  const candidate = await readRecording(runId, 'candidate', name);
  const reference = await readRecording(runId, against, name);
  const step = parseStepName(name)?.step;
  const usualHeadDim = step && hasHeads(step) ? result?.shape?.headDim : undefined;
  const headDim = result?.stages.find((stage) => stage.name === name)?.headDim ?? usualHeadDim;
  const inspection = inspectTensor(candidate, reference, headDim ?? null);
  if (step === EXPERT_STEPS.expert_weights.name) {
    return { inspection, topLogits: null, experts: expertChoices(candidate, reference) };
  }
  if (name !== 'logits') return { inspection, topLogits: null };

  const tokenizer = await anyTokenizer([request.reference, request.model, request.candidate], task);
  return { inspection, topLogits: topLogits(candidate, reference, (id) => tokenizer?.decode([id]) ?? '') };
}

async function readRecording(runId: string, role: TraceRole, name: string): Promise<Recording> {
  const path = openHistory().tracePath(runId, role);
  const trace = path ? await readTraceFile(await fileSource(path), (step) => step === name) : null;
  const recording = trace?.recordings.get(name);
  if (recording) return recording;
  const side = { candidate: "the candidate's run", expected: 'the replay', reference: "the reference's own run" }[role];
  const remedy =
    trace && role !== 'candidate' ? 'Choose the other kind of reference above.' : 'Run the diagnosis again.';
  throw new FaultlineError('no-recording', `${name} of ${side} is not stored with this run. ${remedy}`);
}

/** Null where each side is a trace, or its files have moved: tokens are then shown by their IDs. */
async function anyTokenizer(references: (string | undefined)[], task: Task): Promise<Tokenizer | null> {
  for (const reference of references.filter((each) => each !== undefined)) {
    try {
      return await (await openModel(reference, task)).tokenizer();
    } catch (error) {
      if (!(error instanceof FaultlineError)) throw error;
    }
  }
  return null;
}
