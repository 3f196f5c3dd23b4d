// What can be known in the first second of a diagnosis of two models, before any file has been read through.
import type { RuntimeConfig } from '../../core/config/runtime-schema.ts';
import { divergenceInFirstLayer, firstLayerWeights } from '../../core/diagnosis/against-model/first-layer.ts';
import type { FirstWrong } from '../../core/diagnosis/evidence.ts';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { CheckResult } from '../../core/integrity/check-result.ts';
import { compareWeights, foldedNormOffset } from '../../core/integrity/compare/compare-weights.ts';
import { refuseUnrelated } from '../../core/integrity/compare/same-model.ts';
import type { Model } from '../../core/model/model.ts';
import { applyModelPatch } from '../../core/model/patch/apply-patch.ts';
import { encodePrompt } from '../../core/model/tokenizer/prompt.ts';
import { slabCache } from '../../core/reference/slab-cache.ts';
import type { Task } from '../../core/task.ts';
import { openModel } from '../models/resolve.ts';
import { headStart, type HeadStart } from '../work/head-start.ts';
import { comparedFiles } from './candidate-files.ts';
import { promptForRun, runSettings } from './capture-request.ts';
import { checkSide } from './open-side.ts';
import { requireRoomToRecord } from './require-room.ts';
import type { DiagnosisSides } from './sides.ts';

/** A model of fewer weights is diagnosed whole in a few seconds, and a larger share of it would not come much sooner. */
export const LOOK_AHEAD = { leastWeights: 3e8, mostShare: 0.1 };

/** Refusals that no check of the files could change. */
const REFUSALS = ['prompt-too-long', 'does-not-fit', 'disk-full'];

type ModelSides = Pick<DiagnosisSides, 'candidate' | 'reference'>;

interface Asked {
  request: DiagnosisRequest;
  config: RuntimeConfig;
  onFirstWrong: (wrong: FirstWrong) => void;
}

/** Refuses a run that cannot fit, and tells of a fault in the first layer. The sides come back opened, where they could be. */
export async function lookAhead(sides: ModelSides, asked: Asked, task: Task): Promise<ModelSides> {
  const { request } = asked;
  const areModels = sides.candidate.kind === 'model' && sides.reference.kind === 'model';
  if (!areModels || request.with || request.adapter !== undefined || request.referenceEngine === 'transformers') {
    return sides;
  }
  const opened = { ...sides };
  let check: HeadStart<CheckResult> | undefined;
  try {
    const reference = await openModel(sides.reference.path, task);
    slabCache().fitTo(reference.weights);
    // A small model has no early answer to delay, so other threads can read its files while this one builds tokenizers.
    if (weightCount(reference) < LOOK_AHEAD.leastWeights) {
      check = headStart((quietly) => checkSide(sides.reference, quietly), task);
    }
    opened.reference = { ...sides.reference, opened: reference, checked: check?.finish };
    const isItself = sides.candidate.path === sides.reference.path;
    const candidate = isItself ? reference : await openModel(sides.candidate.path, task);
    opened.candidate = { ...sides.candidate, opened: candidate };
    await check?.underWay;
    await look({ own: candidate, reference, path: sides.candidate.path }, asked, task);
  } catch (error) {
    // Whatever else is wrong, the checks that follow say it better.
    if (error instanceof FaultlineError && !REFUSALS.includes(error.code) && !task.signal?.aborted) return opened;
    await check?.cancel();
    task.signal?.throwIfAborted();
    throw error;
  }
  return opened;
}

function weightCount({ weights }: Pick<Model, 'weights'>): number {
  return weights.values().reduce((sum, { rows, columns }) => sum + rows * columns, 0);
}

async function look(
  { own, reference, path }: { own: Model; reference: Model; path: string },
  { request, config, onFirstWrong }: Asked,
  task: Task,
): Promise<void> {
  const candidate = await applyModelPatch(own, config.model, (other) => openModel(other, task));
  const prompt = await promptForRun(candidate, request, config, reference);
  const tokens = encodePrompt(await candidate.tokenizer(), prompt);
  await requireRoomToRecord(candidate, tokens.length, { ...runSettings(request, config), isForDiagnosis: true });

  const [all, first] = [reference, firstLayerWeights(reference)].map(weightCount);
  if (all < LOOK_AHEAD.leastWeights || first > LOOK_AHEAD.mostShare * all) return;
  // The CPU shows nothing of a kernel's faults, and chosen layers need not begin with the first.
  if (request.layers !== undefined || Object.keys(config.kernels).length > 0) return;
  await refuseUnrelated(own.weights, reference.weights, { candidate: own.name, source: reference.name });
  const folded = await foldedNormOffset(own, reference);
  const comparison = await compareWeights(firstLayerWeights(own), firstLayerWeights(reference), folded, task);
  const files = comparedFiles(own, path, comparison);
  const wrong = await divergenceInFirstLayer({ candidate, reference, files }, tokens, task);
  if (wrong) onFirstWrong(wrong);
}
