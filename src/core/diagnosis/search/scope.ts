import { mergePatch } from '../../formats/json.ts';
import {
  LAYER_KEYS,
  type LayerPatch,
  type ModelPatch,
  type NetworkPatch,
  type WeightTransform,
} from '../../model/patch/schema.ts';
import type { Cause } from '../result.ts';
import type { TensorHypothesis } from './hypothesis.ts';

/** Where a mistake is made. */
export interface Scope {
  /** Empty for a mistake outside the layers. */
  layers: number[];
  phase: Cause['phase'];
  /** Where a mistake in RoPE is made for the queries or the keys alone. */
  only?: 'queryRope' | 'keyRope';
}

export function mergeModelPatches(patches: readonly ModelPatch[]): ModelPatch {
  return patches.reduce((merged, patch) => mergePatch(merged, patch) as ModelPatch, {});
}

/** The patch of a hypothesis whose parameter is fitted, and whose scope is chosen. */
export function patchOf(
  mistake: Scope & { hypothesis: TensorHypothesis; value: number },
  layerCount: number,
): ModelPatch {
  return confine(mistake.hypothesis.patch(mistake.value), mistake, layerCount);
}

/** Confines a patch that is written for every layer and both phases. */
export function confine(patch: ModelPatch, { layers, phase, only }: Scope, layerCount: number): ModelPatch {
  const { precision, rope, ...rest } = patch;
  const network = rope ? { ...rest, [only ?? 'rope']: rope } : rest;
  const confined = layers.length === 0 || layers.length === layerCount ? network : inLayers(network, layers);
  const phased = phase === 'both' ? confined : { [phase]: confined };
  return precision ? { ...phased, precision } : phased;
}

function inLayers(patch: NetworkPatch, layers: number[]): NetworkPatch {
  const { weights, ...rest } = patch;
  const { ofLayers = [], outside = [] } = Object.groupBy(Object.entries(rest), ([key]) =>
    LAYER_KEYS.includes(key) ? 'ofLayers' : 'outside',
  );
  const confined: NetworkPatch = Object.fromEntries(outside);
  const settings = mergePatch({}, Object.fromEntries(ofLayers)) as LayerPatch;
  if (Object.keys(settings).length > 0) confined.layers = Object.fromEntries(layers.map((layer) => [layer, settings]));
  if (weights) {
    const named = layers.flatMap((layer) => Object.entries(weights).map((entry) => inLayer(entry, layer)));
    confined.weights = Object.fromEntries(named);
  }
  return confined;
}

function inLayer([name, transform]: [string, WeightTransform], layer: number): [string, WeightTransform] {
  const fill = (pattern: string): string => pattern.replace('layers.*.', `layers.${layer}.`);
  return [fill(name), transform.use ? { ...transform, use: fill(transform.use) } : transform];
}
