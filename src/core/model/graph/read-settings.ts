// A graph's settings, gathered under the keys that a patch gives them.
import { onceFor } from '../../once.ts';
import { stagesOf, type ModelSpec, type StageOutline } from '../spec.ts';
import { logitSettingsOf } from './head.ts';
import type {
  ActivationSpec,
  AttentionSpec,
  DeltaRuleSpec,
  ExpertsSpec,
  Heads,
  NormSpec,
  Positions,
  RopeSpec,
  RouterSpec,
} from './settings.ts';

/** Each is null where the layer has no such stage. */
export interface LayerSettings {
  norms: Partial<Record<string, NormSpec>>;
  rope: RopeSpec | null;
  attention: (AttentionSpec & Heads) | null;
  convolution: object | null;
  recurrence: DeltaRuleSpec | null;
  router: RouterSpec | null;
  /** Of the experts, where there are some. */
  ffn: (ActivationSpec & Partial<Omit<ExpertsSpec, 'activation'>> & { gated: boolean; size: number }) | null;
  /** Multiplies each branch before it is added to the residual stream. */
  residualScale: number;
}

export interface GraphSettings {
  embeddingScale: number;
  learnedPositions: Positions | null;
  layers: LayerSettings[];
  finalNorm: NormSpec | null;
  logitScale: number;
  logitSoftcap: number | null;
}

/** The role of the activation that `ffn` sets, and that of the sums which `residualScale` does. */
export const FFN_ROLE = 'ffn';
export const RESIDUAL_ROLE = 'residual';

const known = new WeakMap<readonly StageOutline[], GraphSettings>();

export function settingsOf({ stages }: { stages: readonly StageOutline[] }): GraphSettings {
  return onceFor(known, stages, () => readSettings(stages));
}

function readSettings(stages: readonly StageOutline[]): GraphSettings {
  const byLayer = Map.groupBy(stages, ({ layer }) => layer);
  const outside = byLayer.get(null) ?? [];
  byLayer.delete(null);
  const [embed] = stagesOf(outside, 'embed');
  return {
    embeddingScale: embed?.settings.scale ?? 1,
    learnedPositions: embed?.settings.positions ?? null,
    layers: [...byLayer.values()].map(readLayer),
    finalNorm: stagesOf(outside, 'norm').find(({ name }) => name === 'final_norm')?.settings ?? null,
    ...logitSettingsOf(stages),
  };
}

function readLayer(stages: StageOutline[]): LayerSettings {
  const ffn = stagesOf(stages, 'activation').find(({ role }) => role === FFN_ROLE);
  const plain = ffn ? { ...ffn.settings, gated: ffn.inputs.length > 1, size: ffn.width } : null;
  const [experts] = stagesOf(stages, 'experts');
  return {
    norms: Object.fromEntries(stagesOf(stages, 'norm').map(({ role, settings }) => [role, settings])),
    rope: stagesOf(stages, 'rope')[0]?.settings ?? null,
    attention: stagesOf(stages, 'attention')[0]?.settings ?? null,
    convolution: stagesOf(stages, 'convolution').length > 0 ? {} : null,
    recurrence: stagesOf(stages, 'delta_rule')[0]?.settings ?? null,
    router: stagesOf(stages, 'router')[0]?.settings ?? null,
    ffn: experts ? { ...experts.settings, gated: true } : plain,
    residualScale: stagesOf(stages, 'sum').find(({ role }) => role === RESIDUAL_ROLE)?.settings.scale ?? 1,
  };
}

/** The attention of each layer that has it. */
export function attentionsOf({ stages }: { stages: readonly StageOutline[] }): (AttentionSpec & Heads)[] {
  return stagesOf(stages, 'attention').map(({ settings }) => settings);
}

/** The size of a head in the stage that reads a weight, or else in the first attention. */
export function headDimOf(weight: string, spec: ModelSpec): number | undefined {
  return spec.stages.find(({ weights }) => weights.includes(weight))?.headDim ?? attentionsOf(spec)[0]?.headDim;
}
