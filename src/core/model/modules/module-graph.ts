import type { SafetensorsArtifact } from '../../formats/artifact.ts';
import { FLOAT_TYPES } from '../../formats/dtypes.ts';
import { pooled } from '../blocks/pooling.ts';
import { GraphBuilder } from '../graph/builder.ts';
import { HEAD } from '../graph/head.ts';
import { FULL_PRECISION, neededStages, stagesOf, type ModelSpec, type StageSpec } from '../spec.ts';
import type { Weight } from '../weight.ts';
import { storedWeight } from '../weights/views.ts';
import type { ModuleDescription, ModuleRunner } from './runner.ts';

/** For a model whose config gives none. */
const UNBOUNDED_POSITIONS = 2 ** 20;

/** Null for a graph of our own operations. */
export function moduleRunnerOf({ stages }: Pick<ModelSpec, 'stages'>): ModuleRunner | null {
  return stagesOf(stages.slice(0, 1), 'module')[0]?.settings.runner ?? null;
}

/** By stored name. In a layer, a weight's name is `layers.N.` and the checkpoint's own. */
export function moduleWeights(
  { tensors }: SafetensorsArtifact,
  { stages, tables }: ModuleDescription,
): Map<string, Weight> {
  const weights = new Map<string, Weight>();
  const add = (name: string, tensor: string): void => {
    const stored = tensors.get(tensor);
    const holdsValues = stored && (stored.packing ?? FLOAT_TYPES.includes(stored.dtype));
    if (holdsValues && !weights.has(tensor)) weights.set(tensor, storedWeight(name, stored));
  };
  for (const [name, tensor] of Object.entries(tables)) add(name, tensor);
  for (const stage of stages) {
    const layer = layerOf(stage.name);
    for (const tensor of stage.weights) {
      const inLayer = layer === null ? undefined : tensor.split(`.${layer}.`).slice(1).join(`.${layer}.`);
      add(inLayer ? `layers.${layer}.${inLayer}` : tensor, tensor);
    }
  }
  return weights;
}

function layerOf(stage: string): number | null {
  return stage.startsWith('layers.') ? Number(stage.split('.')[1]) : null;
}

export function moduleSpec(
  description: ModuleDescription,
  runner: ModuleRunner,
  weights: ReadonlyMap<string, Weight>,
  rest: Pick<ModelSpec, 'family' | 'eosTokenIds'>,
): ModelSpec {
  const { layerCount, vocabSize, maxPositions, pooling } = description;
  const settings = { runner, config: {}, inputs: {} };
  const stages = description.stages.map(({ name, width, inputs, count, ...stage }): StageSpec => {
    const layer = layerOf(name);
    const step = name === HEAD || name.includes('.router_') ? null : name.replace(/^layers\.\d+\./, '');
    const names = stage.weights.flatMap((tensor) => weights.get(tensor)?.name ?? []);
    const wiring = { name, step, layer, role: null, width, headDim: null, inputs, weights: names };
    if (count === undefined) return { ...wiring, operation: 'module', settings };
    const choice = { scoring: 'softmax', topK: count, groups: 1, topGroups: 1, normalize: true, scale: 1 } as const;
    return { ...wiring, operation: 'router', settings: choice };
  });
  const last = stages[stages.length - 1];
  const ending = new GraphBuilder();
  if (last.name === HEAD) ending.add({ name: 'logits', label: '' }, { operation: 'copy', settings: null }, [last]);
  else if (pooling) pooled(ending, last, pooling);
  return {
    ...rest,
    layerCount,
    vocabSize: last.name === HEAD ? last.width : vocabSize,
    hiddenSize: stages[0].width,
    maxPositions: maxPositions && maxPositions > 0 ? maxPositions : UNBOUNDED_POSITIONS,
    precision: FULL_PRECISION,
    stages: [...stages, ...ending.stages.values()],
  };
}

/** The ends of the branches, which keep a replay short and tell whose weights are suspected. */
const ALWAYS_READ = /^(embeddings|attention_output|ffn_output|layer_output|final_norm)$/;

/** A module computes its own inner steps, so those that a trace lacks need no stage of their own before it. */
export function withoutDetours(spec: ModelSpec, isRecorded: (name: string) => boolean): ModelSpec {
  return bypassing(spec, (name, step) => !ALWAYS_READ.test(step) && !isRecorded(name));
}

/** For whole forward passes: each layer is one call, and no stage is left that nothing reads. */
export function inWholeLayers(spec: ModelSpec): ModelSpec {
  const { stages } = bypassing(spec, (_, step) => !/^(embeddings|layer_output|final_norm)$/.test(step));
  return { ...spec, stages: neededStages(stages, (stage) => stage === stages.at(-1)) };
}

function bypassing(spec: ModelSpec, isInner: (name: string, step: string) => boolean): ModelSpec {
  const bypassed = new Map<string, StageSpec>();
  const stages = spec.stages.map((stage) => {
    if (stage.operation !== 'module') return stage;
    const inputs = new Set(stage.inputs.flatMap((input) => bypassed.get(input)?.inputs ?? input));
    const weights = new Set([...stage.inputs.flatMap((input) => bypassed.get(input)?.weights ?? []), ...stage.weights]);
    const direct = { ...stage, inputs: [...inputs], weights: [...weights] };
    if (stage.step && isInner(stage.name, stage.step)) bypassed.set(stage.name, direct);
    return direct;
  });
  return { ...spec, stages };
}
