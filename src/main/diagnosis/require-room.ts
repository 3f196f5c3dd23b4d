// Work that cannot fit is refused before it begins, with the number of tokens that would.
import { totalmem } from 'node:os';
import { FaultlineError } from '../../core/errors.ts';
import { BUDGET, rowsWithin, VALUE_BYTES } from '../../core/memory-budget.ts';
import type { Model } from '../../core/model/model.ts';
import { stagesOf, type StageOutline } from '../../core/model/spec.ts';
import { widestWhole } from '../../core/reference/row-pass.ts';
import type { CaptureRequest } from '../../core/runtime/capture.ts';
import { requirePositions } from '../../core/runtime/engine.ts';
import { recordsStep } from '../../core/runtime/trace-recorder.ts';
import { formatBytes, formatSetting } from '../../core/wording.ts';
import { freeBytes } from '../files/free-space.ts';
import { SCRATCH_REMEDY, scratchRoot } from '../files/held-file.ts';

/** What a diagnosis holds whatever the prompt, and about how many of the widest whole values beside that. */
const MEMORY = { fixedBytes: 4e8, wholeValues: 20 };

/** For a replay of the stages that `isRecorded`. */
export function requireMemory(
  { name, spec }: Model,
  tokenCount: number,
  isRecorded: (stage: StageOutline) => boolean,
  memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity),
): void {
  const widest = widestWhole(spec.stages, isRecorded);
  const fittingArray = rowsWithin(BUDGET.array, widest);
  const fittingMemory = rowsWithin((memoryBytes - MEMORY.fixedBytes) / MEMORY.wholeValues, widest);
  const most = Math.min(fittingArray, fittingMemory);
  const tensorBytes = tokenCount * widest * VALUE_BYTES;
  if (tokenCount <= most) return;
  const needs =
    most === fittingArray
      ? `a tensor of ${formatBytes(tensorBytes)}, and Faultline holds none over ${formatBytes(BUDGET.array)}`
      : `about ${formatBytes(MEMORY.fixedBytes + MEMORY.wholeValues * tensorBytes)} of memory, and there is ${formatBytes(memoryBytes)}`;
  const message = `${formatSetting(tokenCount)} tokens of ${name} need ${needs}. Use at most ${formatSetting(most)} tokens.`;
  throw new FaultlineError('does-not-fit', message, { mostTokens: most });
}

/** For a run of one of our engines, whose tensors and KV cache go to a scratch file. */
export async function requireRoomToRecord(
  model: Model,
  promptTokens: number,
  request: Pick<CaptureRequest, 'finerSteps' | 'isForDiagnosis'>,
): Promise<void> {
  const { name, spec } = model;
  requirePositions(spec, promptTokens);
  const wants = recordsStep(request);
  const isRecorded = (stage: StageOutline): boolean => stage.step !== null && wants(stage.name);
  requireMemory(model, promptTokens, isRecorded);

  const cached = new Set(stagesOf(spec.stages, 'attention').flatMap(({ inputs }) => inputs.slice(1)));
  const widthOf = (stages: StageOutline[]): number => stages.reduce((sum, { width }) => sum + width, 0);
  const recorded = spec.stages.filter(
    (stage) => isRecorded(stage) && !(stage.name === 'logits' && request.isForDiagnosis),
  );
  const tokenBytes = VALUE_BYTES * (widthOf(recorded) + widthOf(spec.stages.filter((stage) => cached.has(stage.name))));
  const needed = promptTokens * tokenBytes;
  const free = needed > BUDGET.trace ? await freeBytes(scratchRoot()) : Infinity;
  if (needed <= free) return;
  const sizes = `need ${formatBytes(needed)} of scratch space, and ${scratchRoot()} has ${formatBytes(free)} free`;
  const message = `The tensors of ${formatSetting(promptTokens)} tokens of ${name} ${sizes}. ${SCRATCH_REMEDY}`;
  throw new FaultlineError('disk-full', message, { needed, free, mostTokens: Math.floor(free / tokenBytes) });
}
