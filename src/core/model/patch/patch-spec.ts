// A patch's settings, as edits of the stages that they address.
import type { LayerPatch, NetworkPatch, NormPatch } from '../../config/model-patch.ts';
import { list } from '../../wording.ts';
import type { StageFaults } from '../graph/faults.ts';
import { hasTiedHead, logitSoftcapOf, withHead } from '../graph/head.ts';
import { FFN_ROLE, RESIDUAL_ROLE, settingsOf } from '../graph/read-settings.ts';
import { stagesOf, type ModelSpec, type StageSpec } from '../spec.ts';
import { badPatch } from './bad-patch.ts';
import { patchRope } from './patch-rope.ts';

export function patchSpec(spec: ModelSpec, patch: NetworkPatch): ModelSpec {
  requireAddressable(spec, patch);
  const stages = spec.stages.map((stage) => {
    if (stage.layer === null) return patchOutside(stage, patch);
    const own = patch.layers?.[stage.layer];
    return own ? patchInLayer(patchInLayer(stage, patch), own) : patchInLayer(stage, patch);
  });
  if (patch.tiedHead === undefined && patch.logitSoftcap === undefined) return { ...spec, stages };
  return withHead(
    { ...spec, stages },
    {
      tiedHead: patch.tiedHead ?? hasTiedHead(spec),
      logitSoftcap: optional(patch.logitSoftcap, logitSoftcapOf(stages)),
    },
  );
}

/** A key that addresses no stage would leave its user believing that it had been tried. */
function requireAddressable(spec: ModelSpec, patch: NetworkPatch): void {
  const { layers, learnedPositions } = settingsOf(spec);
  const ofSingleLayers = Object.entries(patch.layers ?? {}).map(([layer, own]) => {
    if (Number(layer) < layers.length) return { own, targets: [layers[Number(layer)]] };
    throw badPatch(`it names layer ${layer}, but the layers are 0 to ${layers.length - 1}.`);
  });
  if (patch.learnedPositions && !learnedPositions) {
    throw badPatch('it sets learnedPositions, but the model has no position table. Use rope.positions.');
  }
  const parts = [{ own: patch as LayerPatch, targets: layers }, ...ofSingleLayers];
  const isIdle = (
    isSet: (own: LayerPatch) => unknown,
    isThere: (layer: (typeof layers)[number]) => unknown,
  ): boolean => {
    const setting = parts.filter(({ own }) => isSet(own));
    return setting.length > 0 && !setting.some(({ targets }) => targets.some(isThere));
  };
  if (
    isIdle(
      (own) => own.rope ?? own.queryRope ?? own.keyRope,
      (layer) => layer.rope,
    )
  ) {
    throw badPatch(
      `it sets rope, but ${learnedPositions ? 'the model has learned positions and' : 'those layers have'} no RoPE.`,
    );
  }
  for (const key of ['attention', 'ffn'] as const) {
    if (
      isIdle(
        (own) => own[key],
        (layer) => layer[key],
      )
    )
      throw badPatch(`it sets ${key} in layers that have none.`);
  }
  for (const name of new Set(parts.flatMap(({ own }) => Object.keys(own.norms ?? {})))) {
    const isSet = ({ norms }: LayerPatch): unknown => name !== 'all' && norms?.[name] && !norms[name].skip;
    if (!isIdle(isSet, (layer) => layer.norms[name])) continue;
    const roles = stagesOf(spec.stages, 'norm').flatMap(({ role, layer }) => (layer === null ? [] : (role ?? [])));
    throw badPatch(`it sets norms.${name}, but the model has no such norm. It has ${list([...new Set(roles)])}.`);
  }
}

function optional(value: number | 'none' | undefined, current: number | null): number | null {
  return value === 'none' ? null : (value ?? current);
}

function patchOutside(stage: StageSpec, patch: NetworkPatch): StageSpec {
  if (stage.operation === 'norm') {
    return patchNorm(stage, { ...patch.norms?.all, ...(stage.name === 'final_norm' && patch.finalNorm) });
  }
  if (stage.operation !== 'embed' || stage.name !== 'embeddings') return stage;
  const { scale, positions } = stage.settings;
  const settings = {
    scale: patch.embeddingScale ?? scale,
    positions: positions && { ...positions, ...patch.learnedPositions },
  };
  return { ...stage, settings };
}

function patchInLayer(stage: StageSpec, patch: LayerPatch): StageSpec {
  switch (stage.operation) {
    case 'norm':
      return patch.norms ? patchNorm(stage, { ...patch.norms.all, ...patch.norms[stage.role ?? ''] }) : stage;
    case 'rope': {
      const parts = [patch.rope, stage.role === 'keyRope' ? patch.keyRope : patch.queryRope].filter((part) => !!part);
      const settings = parts.reduce((rope, part) => patchRope(rope, part, stage.headDim as number), stage.settings);
      return parts.length > 0 ? { ...stage, settings } : stage;
    }
    case 'attention':
      return patch.attention ? patchAttention(stage, patch.attention) : stage;
    case 'activation':
      return patch.ffn && stage.role === FFN_ROLE ? { ...stage, settings: { ...stage.settings, ...patch.ffn } } : stage;
    case 'sum': {
      const scale = stage.role === RESIDUAL_ROLE ? patch.residualScale : undefined;
      return scale === undefined ? stage : { ...stage, settings: { scale } };
    }
    default:
      return stage;
  }
}

function patchNorm(stage: StageSpec<'norm'>, { skip, squaresInF16, ...settings }: NormPatch): StageSpec {
  if (skip) return { ...stage, operation: 'copy', settings: null, weights: [], faults: undefined };
  return withFaults({ ...stage, settings: { ...stage.settings, ...settings } }, { squaresInF16 });
}

function patchAttention(stage: StageSpec<'attention'>, patch: NonNullable<LayerPatch['attention']>): StageSpec {
  const { window, softcap, cache, scoresInF16, ...rest } = patch;
  const settings = {
    ...stage.settings,
    ...rest,
    window: optional(window, stage.settings.window),
    softcap: optional(softcap, stage.settings.softcap),
  };
  return withFaults({ ...stage, settings }, { cache, scoresInF16 });
}

function withFaults(stage: StageSpec, faults: StageFaults): StageSpec {
  const set = Object.entries(faults).filter(([, fault]) => fault !== undefined);
  return set.length > 0 ? { ...stage, faults: { ...stage.faults, ...Object.fromEntries(set) } } : stage;
}
