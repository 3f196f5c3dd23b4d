import type { InspectionRequest, StageInspection } from '../../core/api/diagnosis.ts';
import type { DiagnosisRequest, DiagnosisResult } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import { expertChoices } from '../../core/inspection/expert-choices.ts';
import { inspectTensor } from '../../core/inspection/inspect-tensor.ts';
import { topLogits } from '../../core/inspection/top-logits.ts';
import { EXPERT_STEPS } from '../../core/model/blocks/experts.ts';
import type { Tokenizer } from '../../core/model/model.ts';
import type { Task } from '../../core/task.ts';
import { hasHeads, parseStepName } from '../../core/trace/boundaries.ts';
import type { Recording } from '../../core/trace/trace.ts';
import { recallTraces } from '../diagnosis/recall-traces.ts';
import type { Recipe } from '../diagnosis/recipe.ts';
import { openHistory } from '../history/history.ts';
import { notDownloaded, openModel } from '../models/resolve.ts';
import { runnerInWindow, type TraceFileMaker } from './window-runner.ts';

export async function inspectStage(
  { runId, name, against, headDim: givenHeadDim }: InspectionRequest,
  makeTraceFile: TraceFileMaker,
  task: Task,
): Promise<StageInspection> {
  const run = openHistory().requireRun<DiagnosisRequest, DiagnosisResult>(runId);
  const { result } = run;
  const traces = await recallTraces(run, { stage: name, against }, runnerInWindow(makeTraceFile), task);
  const [candidate, reference] = traces.map(({ recordings }) => recordings.get(name) as Recording);
  const step = parseStepName(name)?.step;
  const usualHeadDim = step && hasHeads(step) ? result?.shape?.headDim : undefined;
  const headDim = result?.stages.find((stage) => stage.name === name)?.headDim ?? usualHeadDim;
  const inspection = inspectTensor(candidate, reference, headDim ?? givenHeadDim ?? null);
  if (step === EXPERT_STEPS.expert_weights.name) {
    return { inspection, topLogits: null, experts: expertChoices(candidate, reference) };
  }
  if (name !== 'logits') return { inspection, topLogits: null };

  const { request } = openHistory().recipeOf<Recipe>(run.id) ?? run;
  const tokenizer = await anyTokenizer([request.reference, request.model, request.candidate], task);
  return { inspection, topLogits: topLogits(candidate, reference, (id) => tokenizer?.decode([id]) ?? '') };
}

/** Null where each side is a trace, or its files are not here: tokens are then shown by their IDs. */
async function anyTokenizer(references: (string | undefined)[], task: Task): Promise<Tokenizer | null> {
  for (const reference of references.filter((each) => each !== undefined)) {
    try {
      // A tokenizer is not worth a whole model's download.
      if (await notDownloaded(reference)) continue;
      return await (await openModel(reference, task)).tokenizer();
    } catch (error) {
      if (!(error instanceof FaultlineError)) throw error;
    }
  }
  return null;
}
