// The catalogue's causes, proposed for a fault that shows only in the logits, in the order in which they are worth trying.
import { settingsOf, type LayerSettings } from '../../../model/graph/read-settings.ts';
import type { ModelPatch } from '../../../model/patch/schema.ts';
import type { Reference } from '../../../reference/reference.ts';
import type { Stage } from '../../../reference/stages.ts';
import type { DenseRecording } from '../../../trace/trace.ts';
import type { CauseId } from '../../cause-ids.ts';
import type { TensorHypothesis, Site, TensorCause } from '../../search/hypothesis.ts';
import { confine, type Scope } from '../../search/scope.ts';
import type { Meter } from '../meter.ts';
import type { Passage } from '../passage.ts';

/** A mistake with its scope, and its parameter still free. */
export interface Form extends Scope {
  cause: TensorCause;
  hypothesis: TensorHypothesis;
}

/**
 * Mistakes in where a token looks. One can pass for another, so they compete, and none can pass for the rest. The first
 * few are those that only a long sequence shows, where few trials can be afforded.
 */
const OF_POSITIONS: CauseId[] = [
  'sliding-window',
  'rope-scaling',
  'rope-theta',
  'rope-pairing',
  'rope-partial',
  'rope-layers',
  'position-offset',
  'attention-scale',
  'attention-sinks',
  'causal-mask',
  'kv-cache',
];

const OF_VALUES: CauseId[] = [
  'norm-epsilon',
  'norm-offset',
  'norm-skipped',
  'gqa-mapping',
  'state-lost',
  'recurrence-heads',
  'softcap',
  'activation',
  'embedding-scale',
  'residual-scale',
  'logit-scale',
  'multiplier-lost',
  'layer-embeddings',
  'router-normalization',
  'router-scale',
  'router-scoring',
  'router-top-k',
  'router-groups',
  'router-bias',
  'shared-expert',
  'expert-clamp',
  'output-head',
  'bias-missing',
  'config-value',
];

const OF_SETTINGS = [...OF_POSITIONS, ...OF_VALUES];

/** Each trial of these rewrites matrices. */
const OF_WEIGHTS: CauseId[] = [
  'qk-permutation',
  'adapter-missing',
  'adapter-scale',
  'fused-halves',
  'convolution-order',
  'weight-transposed',
  'weight-swapped',
  'weight-offset',
  'weight-lost',
];

/** The other causes are read off recorded tensors. */
export const TRIED_ON_ANSWERS: ReadonlySet<CauseId> = new Set([...OF_SETTINGS, ...OF_WEIGHTS]);

/** Mistakes of different rounds that give the same logits. */
export const TWINS: Partial<Record<CauseId, CauseId>> = { 'rope-pairing': 'qk-permutation' };

/** The forms of one round compete with each other. */
export interface Round {
  ids: CauseId[];
  /** Empty for what is outside the layers. */
  layerSets: number[][];
  phase: Scope['phase'];
  /** Whether each cause gives all of its forms, which only a small model can afford. */
  isThorough?: boolean;
  /** Whether it is played even where the error may be no more than rounding. */
  isLikely?: boolean;
}

/** Likeliest first. `isInDecode`: the prompt's rows are right, and later ones wrong. */
export function roundsFor(model: Reference, isInDecode: boolean, isCheap: boolean): Round[] {
  const layers = [...Array(model.layerCount).keys()];
  const everywhere = [layers, []];
  const kinds = kindsOf(model, layers).filter((kind) => kind.length < layers.length);
  const singles = layers.length > 1 ? layers.map((layer) => [layer]) : [];
  const inDecode: Round = { ids: OF_SETTINGS, layerSets: [layers], phase: 'decode' };
  const thorough: Round[] = [
    isInDecode ? inDecode : { ids: OF_SETTINGS, layerSets: everywhere, phase: 'both' as const },
    { ids: OF_SETTINGS, layerSets: [layers], phase: 'prefill' as const },
  ].map((round, index) => ({ ...round, isThorough: index === 0 }));
  const groups = isCheap ? [OF_SETTINGS] : [OF_POSITIONS, OF_VALUES];
  const likely: Round[] = [
    ...(isInDecode ? [inDecode] : []),
    ...groups.map((ids): Round => ({ ids, layerSets: everywhere, phase: 'both' })),
    { ids: OF_SETTINGS, layerSets: kinds, phase: 'both' },
  ];
  return [
    ...likely.map((round) => ({ ...round, isLikely: true })),
    { ids: OF_WEIGHTS, layerSets: everywhere, phase: 'both' },
    ...(isInDecode ? [] : [{ ...inDecode, ids: ['kv-cache', 'position-offset', 'state-lost'] as CauseId[] }]),
    { ids: OF_SETTINGS, layerSets: singles, phase: 'both' },
    ...(isCheap ? thorough : []),
    { ids: OF_WEIGHTS, layerSets: singles, phase: 'both' },
  ];
}

/** The layers that a runtime would compute with the same code. */
function kindsOf(model: Reference, layers: number[]): number[][] {
  const settings = settingsOf({ stages: model.stages() }).layers;
  const kindOf = ({ attention, rope, ...blocks }: LayerSettings): string =>
    JSON.stringify([attention?.window, !attention, rope?.rotaryDim, Object.values(blocks).map((block) => !block)]);
  return [...Map.groupBy(layers, (layer) => kindOf(settings[layer])).values()];
}

export function patchOfSuspect(form: Form, value: number, { layerCount }: Reference): ModelPatch {
  return confine(form.hypothesis.patch(value), form, layerCount);
}

/** The passage that the forms are tried on. */
export interface Shown {
  passage: Passage;
  firstWrongToken: number | null;
}

export async function formsOf(
  round: Round,
  causes: readonly TensorCause[],
  meter: Meter,
  shown: Shown,
): Promise<Form[]> {
  const { model } = meter;
  const forms = new Map<string, Form>();
  const scopes = round.layerSets.map((layers) => ({
    layers,
    sites: (layers.length > 0 ? kindsOf(model, layers) : [[null]]).map(([layer]) => siteOf(layer, meter, shown, round)),
  }));
  for (const cause of round.ids.flatMap((id) => causes.filter((one) => one.id === id))) {
    for (const { layers, sites } of scopes) {
      const hypotheses = (await Promise.all(sites.map((site) => cause.propose(site)))).flat();
      for (const hypothesis of hypotheses) {
        if (hypothesis.lastResort || hypothesis.phases?.includes(round.phase) === false) continue;
        const form = { cause, hypothesis, layers, phase: round.phase };
        forms.set(JSON.stringify([cause.id, patchOfSuspect(form, 2, model), hypothesis.parameter]), form);
      }
    }
  }
  return [...forms.values()];
}

const NOTHING: DenseRecording = { kind: 'dense', width: 0, rows: [], values: new Float32Array() };

/** Nothing inside the model was seen, so every stage of the layer is a suspect. */
function siteOf(layer: number | null, meter: Meter, { passage, firstWrongToken }: Shown, round: Round): Site {
  const { model } = meter;
  const settings = settingsOf({ stages: model.stages() });
  const { tokens, promptTokens, rows } = passage;
  return {
    stage: model.stage('logits'),
    recording: NOTHING,
    expected: NOTHING,
    suspects: model.stages().filter((stage: Stage) => stage.layer === layer),
    layer: layer === null ? null : settings.layers[layer],
    reference: model,
    settings,
    sequence: { tokens, promptTokens, logitRows: rows.map(({ at }) => at) },
    files: null,
    tokenizerSize: meter.vocabulary.tokenizer.size,
    isCheap: round.isThorough ?? false,
    firstWrongToken,
    spanValues: async () => [],
  };
}
