import type { StageFaults } from './graph/faults.ts';
import type { Operation, OperationSettings } from './graph/settings.ts';

/** All that decides what a model computes, whatever file it came from: its graph, and a few sizes. */
export interface ModelSpec {
  /** The name of its family. For display and for file formats: no engine branches on it. */
  family: string;
  vocabSize: number;
  hiddenSize: number;
  layerCount: number;
  maxPositions: number;
  /** Tokens that end generation. */
  eosTokenIds: number[];
  precision: PrecisionSpec;
  /** In the order they run. */
  stages: readonly StageSpec[];
}

/** `f16` rounds each stage's output, or each cached key and value, to F16: past 65,504 that is infinity. */
interface PrecisionSpec {
  activations: 'f32' | 'f16';
  kvCache: 'f32' | 'f16';
}

export const FULL_PRECISION: PrecisionSpec = { activations: 'f32', kvCache: 'f32' };

/** An operation with its settings. */
export type Computation<Of extends Operation = Operation> = {
  [Name in Of]: { operation: Name; settings: OperationSettings[Name] };
}[Of];

/** Where a stage stands in its graph. */
export interface Wiring {
  /** `layers.3.q_pre_rope`, which is also its tensor's name in a trace. */
  name: string;
  /** Its name without the layer. Null for a stage that no trace records. */
  step: string | null;
  layer: number | null;
  /** What a patch knows it by within its layer: `q_norm`, `keyRope`. With weights, also the name of their module. */
  role: string | null;
  /** The output is [tokens, width]. */
  width: number;
  /** Where a row is heads side by side: the size of one. */
  headDim: number | null;
  /** The names of the stages that it reads. */
  inputs: string[];
  faults?: StageFaults;
}

/** A stage of any kind of reference, less its weights. */
export type StageOutline<Of extends Operation = Operation> = Wiring & Computation<Of>;

/** One node of a graph. `weights` are names, each matrix before its bias; a bias applies wherever the model has it. */
export type StageSpec<Of extends Operation = Operation> = StageOutline<Of> & { weights: string[] };

export function stagesOf<Stage extends StageOutline, Of extends Operation>(
  stages: readonly Stage[],
  operation: Of,
): Extract<Stage, { operation: Of }>[] {
  return stages.filter((stage): stage is Extract<Stage, { operation: Of }> => stage.operation === operation);
}

/** By index in `stages`: the values that nothing after that stage reads. */
export function lastReads(stages: readonly Pick<Wiring, 'name' | 'inputs'>[]): string[][] {
  const lastReader = new Map(stages.flatMap(({ inputs }, index) => inputs.map((input) => [input, index] as const)));
  const freed = stages.map((): string[] => []);
  for (const [name, index] of lastReader) freed[index].push(name);
  return freed;
}

/** Those that are wanted, and all that they are computed from. */
export function neededStages<Stage extends StageOutline>(
  stages: readonly Stage[],
  wants: (stage: Stage) => boolean,
): Stage[] {
  const needed = new Set<string>();
  for (const stage of stages.toReversed()) {
    if (!needed.has(stage.name) && !wants(stage)) continue;
    for (const name of [stage.name, ...stage.inputs]) needed.add(name);
  }
  return stages.filter(({ name }) => needed.has(name));
}
