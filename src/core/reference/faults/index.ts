import type { StageMistakes } from '../../model/graph/faults.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { LOOP_STEP, type StageContext, type WeightedStage } from '../operation.ts';
import { attentionInputs } from '../operations/attention.ts';
import { costOf, operationOf } from '../operations/index.ts';
import { attendWithFaults } from './attention.ts';
import { partsOf, runInPlace } from './in-place.ts';
import { runWithoutState } from './lost-state.ts';
import { withoutOverflowingRuns } from './norm.ts';
import { rotateWrongly } from './rope.ts';
import { attendWrongly, mixWrongly, normalizeWrongly, projectNarrowly } from './sums.ts';
import { editPass, editValues, inRegion } from './values.ts';

/** The stage's operation, with its `faults` around it. */
export async function runWithFaults(
  stage: WeightedStage,
  given: Float32Array[],
  context: StageContext,
  spec: ModelSpec,
): Promise<Float32Array> {
  const { reads, inPlace, take, writes } = stage.faults?.mistakes ?? {};
  const { name, width, operation } = stage;
  const inputs = given.map((values, index) => {
    // Keys and values are edited as the cache gives them.
    const edit = operation === 'attention' && index > 0 ? null : reads?.[index];
    return edit ? editPass(values, edit.width, edit, context, `${name} reads ${index}`) : values;
  });
  if (take) return inRegion({ values: inputs[0], width, firstToken: context.firstToken }, take, (at) => inputs[1][at]);
  const run = (first: Float32Array, within: StageContext): Promise<Float32Array> =>
    runInside(stage, inputs.with(0, first), within, spec);
  const output = await (inPlace
    ? runInPlace(stage, inputs[0], inPlace, context, run)
    : runInside(stage, inputs, context, spec));
  return writes ? editPass(output, width, writes, context, `${name} writes`) : output;
}

async function runInside(
  stage: WeightedStage,
  inputs: Float32Array[],
  context: StageContext,
  spec: ModelSpec,
): Promise<Float32Array> {
  const { faults = {} } = stage;
  const { mistakes = {} } = faults;
  const { terms, narrow, positions, standsFor } = mistakes;
  if (stage.operation === 'attention') return runAttention(stage, inputs, context, spec);
  if (faults.stateLost) return runWithoutState(stage, inputs, context);
  if (stage.operation === 'rope' && (narrow ?? positions)) return rotateWrongly(stage, inputs[0], mistakes, context);
  if (stage.operation === 'linear' && narrow) return projectNarrowly(stage, inputs[0], narrow);
  if (stage.operation === 'experts' && terms) return mixWrongly(stage, inputs, terms, context);
  if (stage.operation === 'norm' && (narrow ?? terms)) {
    return normalizeWrongly(stage, inputs[0], mistakes, context.firstToken);
  }
  const given = stage.operation === 'norm' && faults.squaresInF16 ? [withoutOverflowingRuns(stage, inputs[0])] : inputs;
  return operationOf(stage).run({ ...stage, ...standsFor }, given, context);
}

async function runAttention(
  stage: WeightedStage<'attention'>,
  fresh: Float32Array[],
  context: StageContext,
  spec: ModelSpec,
): Promise<Float32Array> {
  const { faults = {}, settings } = stage;
  const { mistakes = {} } = faults;
  const cached = await attentionInputs(stage, fresh, context);
  const [k, v] = [cached.k, cached.v].map((values, index) => {
    const edit = mistakes.reads?.[index + 1];
    return edit ? editValues({ values, width: edit.width, firstToken: 0 }, edit, context.firstDecoded) : values;
  });
  if (mistakes.terms ?? mistakes.narrow) return attendWrongly({ ...cached, k, v }, settings, mistakes);
  const keys = faults.cache && spec.stages.find(({ name }) => name === stage.inputs[1]);
  return attendWithFaults({ ...cached, k, v }, settings, faults, keys?.operation === 'rope' ? keys.settings : null);
}

/** Whether a value so near a tie that F32's last digits decide it could be rounded the other way. */
export function roundsComputedValues({ reads = [], writes, narrow }: StageMistakes = {}): boolean {
  const isComputed = (part: string): boolean => part !== 'positions' && part !== 'frequencies';
  return [...reads, writes].some((edit) => edit?.round) || (narrow?.parts.some(isComputed) ?? false);
}

/** Rounding a sum takes about as long as this many steps of a plain loop. */
const ROUNDING_STEPS = 8;

/** As `costOf`, with what the stage's mistakes add: they run in plain loops. */
export function costWithFaults(stage: WeightedStage, rows: number): number {
  const cost = costOf(stage, rows);
  if (!stage.faults?.mistakes) return cost;
  const { reads = [], inPlace, narrow } = stage.faults.mistakes;
  const edited = reads.reduce((sum, edit) => sum + (edit?.width ?? 0), stage.width);
  const ofEdits = ROUNDING_STEPS * LOOP_STEP * rows * edited;
  if (stage.operation === 'linear' && (inPlace ?? narrow)) {
    return ofEdits + LOOP_STEP * cost * (narrow ? 1 + ROUNDING_STEPS / (narrow.tile ?? 1) : 1);
  }
  return ofEdits + cost * (inPlace ? partsOf(inPlace.alongTokens ? rows : stage.width, inPlace).length : 1);
}
