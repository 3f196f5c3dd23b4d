import { configKeysOf } from '../model/families/index.ts';
import { networkFor, type Model, type Network, type Phase } from '../model/model.ts';
import { applyModelPatch, type ModelOpener } from '../model/patch/apply-patch.ts';
import type { ModelPatch } from '../model/patch/schema.ts';
import type { ModelSpec } from '../model/spec.ts';
import type { Weights } from '../model/weight.ts';
import { once, onceFor } from '../once.ts';
import { bindStage, type Stage } from './stages.ts';

/** What a diagnosis replays: stages that can be run on given inputs, and a patched copy of them. */
export interface Reference extends Pick<ModelSpec, 'hiddenSize' | 'layerCount' | 'maxPositions' | 'precision'> {
  readonly weights: Weights;
  /** By a patch's key: what the checkpoint's config calls the setting, where it has a word for it. */
  readonly configKeys: Readonly<Partial<Record<string, string>>>;
  /** Those of prefill, in the order they run. */
  stages(): readonly Stage[];
  /** One that a patch has added to one phase alone is given for both. */
  stage(name: string, phase?: Phase): Stage;
  /** Throws `bad-patch` where the patch does not fit. */
  patched(patch: ModelPatch, openModel?: ModelOpener): Promise<Reference>;
}

const references = new WeakMap<Model, Reference>();

/** The model's graph, on the CPU. */
export function referenceOf(model: Model): Reference {
  return onceFor(references, model, () => graphReference(model));
}

function graphReference(model: Model): Reference {
  const { hiddenSize, layerCount, maxPositions, precision, stages } = model.spec;
  const prefill = stageFinder(model);
  const decode = model.decode ? stageFinder(networkFor(model, 'decode')) : prefill;
  return {
    hiddenSize,
    layerCount,
    maxPositions,
    precision,
    weights: model.weights,
    configKeys: configKeysOf(model.spec),
    stages: once(() => stages.map(({ name }) => prefill(name) as Stage)),
    stage: (name, phase) =>
      (phase === 'decode' ? (decode(name) ?? prefill(name)) : (prefill(name) ?? decode(name))) as Stage,
    patched: async (patch, openModel) => referenceOf(await applyModelPatch(model, patch, openModel)),
  };
}

/** Binds only the stages that are asked for: a search makes thousands of patched models, and runs little of each. */
function stageFinder(network: Network): (name: string) => Stage | null {
  const nodes = once(() => new Map(network.spec.stages.map((node) => [node.name, node])));
  const bound = new Map<string, Stage>();
  return (name) => {
    const node = nodes().get(name);
    return node ? onceFor(bound, name, () => bindStage(node, network)) : null;
  };
}
