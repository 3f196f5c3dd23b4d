import type { ModelSpec } from '../../model/spec.ts';
import type { StageContext, WeightedStage } from '../operation.ts';
import { attentionInputs } from '../operations/attention.ts';
import { operationOf } from '../operations/index.ts';
import { attendWithFaults } from './attention.ts';
import { runWithoutState } from './lost-state.ts';
import { withoutOverflowingRuns } from './norm.ts';

/** The stage's operation, with its `faults` around it. */
export async function runWithFaults(
  stage: WeightedStage,
  inputs: Float32Array[],
  context: StageContext,
  spec: ModelSpec,
): Promise<Float32Array> {
  const { faults = {} } = stage;
  if (stage.operation === 'attention') {
    const keys = spec.stages.find(({ name }) => name === stage.inputs[1]);
    const keyRope = keys?.operation === 'rope' ? keys.settings : null;
    return attendWithFaults(await attentionInputs(stage, inputs, context), stage.settings, faults, keyRope);
  }
  if (faults.stateLost) return runWithoutState(stage, inputs, context);
  const given = stage.operation === 'norm' && faults.squaresInF16 ? [withoutOverflowingRuns(stage, inputs[0])] : inputs;
  return operationOf(stage).run(stage, given, context);
}
