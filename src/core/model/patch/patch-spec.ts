// A patch's settings, as edits of the stages that they address.
import { routingProblem } from '../blocks/experts.ts';
import type { StageFaults } from '../graph/faults.ts';
import { hasTiedHead, logitSettingsOf, withHead } from '../graph/head.ts';
import { FFN_ROLE, RESIDUAL_ROLE } from '../graph/read-settings.ts';
import type { ModelSpec, StageSpec } from '../spec.ts';
import { badPatch } from './bad-patch.ts';
import { patchRope } from './patch-rope.ts';
import { requireAddressable } from './require-addressable.ts';
import type { LayerPatch, NetworkPatch, NormPatch } from './schema.ts';

export function patchSpec(spec: ModelSpec, patch: NetworkPatch): ModelSpec {
  requireAddressable(spec, patch);
  const stages = spec.stages.map((stage) => {
    if (stage.layer === null) return patchOutside(stage, patch);
    const own = patch.layers?.[stage.layer];
    return own ? patchInLayer(patchInLayer(stage, patch), own) : patchInLayer(stage, patch);
  });
  if ((patch.tiedHead ?? patch.logitScale ?? patch.logitSoftcap) === undefined) return { ...spec, stages };
  const { logitScale, logitSoftcap } = logitSettingsOf(stages);
  const head = {
    tiedHead: patch.tiedHead ?? hasTiedHead(spec),
    logitScale: patch.logitScale ?? logitScale,
    logitSoftcap: optional(patch.logitSoftcap, logitSoftcap),
  };
  return withHead({ ...spec, stages }, head);
}

function optional(value: number | 'none' | undefined, current: number | null): number | null {
  return value === 'none' ? null : (value ?? current);
}

function patchOutside(stage: StageSpec, patch: NetworkPatch): StageSpec {
  if (stage.operation === 'module') return patchInLayer(stage, patch);
  if (stage.operation === 'pool') return patch.pooling ? { ...stage, settings: { mode: patch.pooling } } : stage;
  if (stage.operation === 'norm') {
    return patchNorm(stage, {
      ...patch.norms?.all,
      ...(stage.name === 'final_norm' ? patch.finalNorm : patch.norms?.[stage.role ?? '']),
    });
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
    case 'module': {
      const { runner, config, inputs } = stage.settings;
      const settings = { runner, config: { ...config, ...patch.config }, inputs: { ...inputs, ...patch.inputs } };
      return patch.config || patch.inputs ? { ...stage, settings } : stage;
    }
    case 'convolution':
      return withFaults(stage, { stateLost: patch.convolution?.stateLost });
    case 'delta_rule': {
      const { stateLost, ...settings } = patch.recurrence ?? {};
      return patch.recurrence
        ? withFaults({ ...stage, settings: { ...stage.settings, ...settings } }, { stateLost })
        : stage;
    }
    case 'router':
      return patch.router ? patchRouter(stage, patch.router) : stage;
    case 'experts': {
      const limit = optional(patch.ffn?.limit, stage.settings.limit);
      return patch.ffn ? { ...stage, settings: { ...stage.settings, ...patch.ffn, limit } } : stage;
    }
    case 'activation': {
      const activation = stage.role === FFN_ROLE ? patch.ffn?.activation : undefined;
      return activation ? { ...stage, settings: { activation } } : stage;
    }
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
  const { window, softcap, cache, scoresInF16, sinks, ...rest } = patch;
  const settings = {
    ...stage.settings,
    ...rest,
    window: optional(window, stage.settings.window),
    softcap: optional(softcap, stage.settings.softcap),
  };
  return withFaults({ ...stage, settings, weights: sinks === false ? [] : stage.weights }, { cache, scoresInF16 });
}

function patchRouter(stage: StageSpec<'router'>, patch: NonNullable<LayerPatch['router']>): StageSpec {
  const settings = { ...stage.settings, ...patch };
  const problem = routingProblem(settings, stage.width);
  if (problem) throw badPatch(`${problem}.`);
  return { ...stage, settings };
}

function withFaults(stage: StageSpec, faults: StageFaults): StageSpec {
  const set = Object.entries(faults).filter(([, fault]) => fault);
  return set.length > 0 ? { ...stage, faults: { ...stage.faults, ...Object.fromEntries(set) } } : stage;
}
