import type { LayerPatch, NetworkPatch, NormPatch } from '../../config/model-patch.ts';
import { yarnAttentionFactor } from '../rope.ts';
import {
  LAYER_NORMS,
  type LayerSpec,
  type ModelSpec,
  type NormSpec,
  type RopeScaling,
  type RopeSpec,
} from '../spec.ts';
import { badPatch } from './bad-patch.ts';

type RopePatch = NonNullable<LayerPatch['rope']>;

export function patchSpec(spec: ModelSpec, patch: NetworkPatch): ModelSpec {
  const beyond = Object.keys(patch.layers ?? {}).find((layer) => Number(layer) >= spec.layers.length);
  if (beyond) throw badPatch(`it names layer ${beyond}, but the layers are 0 to ${spec.layers.length - 1}.`);
  if (patch.learnedPositions && !spec.learnedPositions) {
    throw badPatch('it sets learnedPositions, but the model has no position table. Use rope.positions.');
  }
  return {
    ...spec,
    embeddingScale: patch.embeddingScale ?? spec.embeddingScale,
    learnedPositions: spec.learnedPositions && { ...spec.learnedPositions, ...patch.learnedPositions },
    layers: spec.layers.map((layer, index) => {
      const own = patch.layers?.[index] ?? {};
      return patchLayer(patchLayer(layer, patch, spec.headDim), own, spec.headDim);
    }),
    finalNorm: patchNorm(spec.finalNorm, { ...patch.norms?.all, ...patch.finalNorm }),
    tiedHead: patch.tiedHead ?? spec.tiedHead,
    logitSoftcap: optional(patch.logitSoftcap, spec.logitSoftcap),
  };
}

function optional(value: number | 'none' | undefined, current: number | null): number | null {
  return value === 'none' ? null : (value ?? current);
}

function patchLayer(layer: LayerSpec, patch: LayerPatch, headDim: number): LayerSpec {
  if (!patch.norms && !patch.rope && !patch.queryRope && !patch.keyRope && !patch.attention && !patch.ffn) return layer;
  const norms = { ...layer.norms };
  for (const name of LAYER_NORMS) {
    const own = patch.norms?.[name];
    if (own && !own.skip && !norms[name]) throw badPatch(`it sets norms.${name}, but the model has no such norm.`);
    norms[name] = patchNorm(norms[name], { ...patch.norms?.all, ...own });
  }
  const { window, softcap, ...attention } = patch.attention ?? {};
  const rope = patch.rope ? patchRope(layer.rope, patch.rope, headDim) : layer.rope;
  const alone: Pick<LayerSpec, 'queryRope' | 'keyRope'> = {};
  for (const key of ['queryRope', 'keyRope'] as const) {
    const earlier = layer[key] && patchRope(layer[key], patch.rope ?? {}, headDim);
    if (earlier || patch[key]) alone[key] = patchRope(earlier ?? rope, patch[key] ?? {}, headDim);
  }
  return {
    norms,
    rope,
    ...alone,
    attention: {
      ...layer.attention,
      ...attention,
      window: optional(window, layer.attention.window),
      softcap: optional(softcap, layer.attention.softcap),
    },
    ffn: { ...layer.ffn, ...patch.ffn },
  };
}

function patchNorm(norm: NormSpec | null, { skip, ...settings }: NormPatch): NormSpec | null {
  return norm && !skip ? { ...norm, ...settings } : null;
}

function patchRope(rope: RopeSpec | null, patch: RopePatch, headDim: number): RopeSpec {
  if (!rope) throw badPatch('it sets rope, but the model has learned positions and no RoPE.');
  const patched = {
    ...rope,
    ...patch,
    positions: { ...rope.positions, ...patch.positions },
    scaling: patch.scaling ? patchScaling(rope.scaling, patch.scaling) : rope.scaling,
  };
  if (patched.rotaryDim > headDim) throw badPatch(`rope.rotaryDim is ${patched.rotaryDim}, but a head has ${headDim}.`);
  if (patched.scaling.type === 'divisors' && patched.scaling.divisors.length < patched.rotaryDim / 2) {
    throw badPatch(`rope.scaling.divisors needs ${patched.rotaryDim / 2} values, one for each pair.`);
  }
  return patched;
}

function patchScaling(current: RopeScaling, patch: NonNullable<RopePatch['scaling']>): RopeScaling {
  const type = patch.type ?? current.type;
  const given: typeof patch = type === current.type ? { ...current, ...patch } : patch;
  const need = <Key extends keyof typeof given>(key: Key): NonNullable<(typeof given)[Key]> => {
    const value = given[key];
    if (value === undefined) throw badPatch(`rope.scaling of type "${type}" needs "${key}".`);
    return value;
  };
  switch (type) {
    case 'none':
      if (!patch.type) throw badPatch('the model has no RoPE scaling, so rope.scaling needs a "type".');
      return { type };
    case 'linear':
      return { type, factor: need('factor') };
    case 'divisors':
      return { type, divisors: need('divisors') };
    case 'llama3':
      return {
        type,
        factor: need('factor'),
        lowFreqFactor: need('lowFreqFactor'),
        highFreqFactor: need('highFreqFactor'),
        originalMaxPositions: need('originalMaxPositions'),
      };
    case 'yarn':
      // The defaults are the YaRN paper's, as in Transformers.
      return {
        type,
        factor: need('factor'),
        originalMaxPositions: need('originalMaxPositions'),
        betaFast: given.betaFast ?? 32,
        betaSlow: given.betaSlow ?? 1,
        attentionFactor: given.attentionFactor ?? yarnAttentionFactor(need('factor')),
        truncate: given.truncate ?? true,
      };
  }
}
