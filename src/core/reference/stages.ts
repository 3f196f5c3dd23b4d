// A graph's stages with their weights, ready to run on the CPU. Each says what it reads, so any one can be replayed alone.
import type { Operation } from '../model/graph/settings.ts';
import type { Network } from '../model/model.ts';
import type { StageSpec } from '../model/spec.ts';
import { weightsOf } from '../model/weight.ts';
import { runWithFaults } from './faults/index.ts';
import { allInF16 } from './in-chunks.ts';
import type { StageContext, WeightedStage } from './operation.ts';
import { operationOf } from './operations/index.ts';

export type Stage<Of extends Operation = Operation> = WeightedStage<Of> & {
  /** Whether the output is rounded to F16, and whether the keys and values that it reads are. */
  inF16: boolean;
  readsF16Cache: boolean;
  run(inputs: Float32Array[], context: StageContext): Promise<Float32Array>;
};

export function allStages(network: Network): Stage[] {
  return network.spec.stages.map((stage) => bindStage(stage, network));
}

export function bindStage(node: StageSpec, { spec, weights }: Network): Stage {
  const stage = { ...node, weights: weightsOf(node, weights) };
  const inF16 = spec.precision.activations === 'f16';
  const readsF16Cache = node.operation === 'attention' && spec.precision.kvCache === 'f16';
  async function run(given: Float32Array[], context: StageContext): Promise<Float32Array> {
    const inputs = readsF16Cache ? [given[0], ...given.slice(1).map(allInF16)] : given;
    const within = inF16 ? { ...context, inF16 } : context;
    const output = await (stage.faults
      ? runWithFaults(stage, inputs, within, spec)
      : operationOf(stage).run(stage, inputs, within));
    return inF16 ? allInF16(output) : output;
  }
  return { ...stage, inF16, readsF16Cache, run };
}
