import type { RdrrArtifact } from '../../formats/artifact.ts';
import { MANIFEST_FILE } from '../../formats/rdrr/manifest.ts';
import { attention as attentionBlock, type AttentionBlock } from '../blocks/attention.ts';
import { ffn as ffnBlock } from '../blocks/ffn.ts';
import { gpt2Checkpoint } from '../families/gpt2.ts';
import { unsupportedArchitecture } from '../families/index.ts';
import { slidingLayers, stack } from '../families/llama-like.ts';
import { buildModel, type Blueprint } from '../graph/decoder.ts';
import type { NormSpec, RopeScaling, RopeSpec } from '../graph/settings.ts';
import { yarnAttentionFactor } from '../rope.ts';
import { plainRope } from './rope-config.ts';
import { Settings } from './settings.ts';

const ACTIVATIONS = { silu: 'silu', swiglu: 'silu', gelu: 'gelu_tanh', geglu: 'gelu_tanh', relu: 'relu' } as const;

/** Manifest fields for what we do not compute, with the values that switch each off. Null always does. */
const NOT_COMPUTED: Record<string, unknown[]> = {
  moeConfig: [],
  'architecture.linearNumKeyHeads': [],
  'architecture.hiddenSizePerLayerInput': [0],
  'architecture.globalHeadDim': [],
  'architecture.numKvSharedLayers': [0],
  'inference.attention.causal': [true],
  'inference.attention.valueNorm': [false],
  'inference.attention.attentionOutputGate': [false],
  'inference.attention.queryKeyNormType': ['rmsnorm'],
  'inference.attention.queryKeyNormAxis': ['head'],
  'inference.ffn.swigluLimit': [],
  'inference.ffn.useDoubleWideMlp': [false],
  'inference.rope.mropeSection': [],
  'inference.rope.mropeInterleaved': [false],
  'inference.rope.ropeFrequencyBaseDim': [],
  'inference.rope.ropeLocalFrequencyBaseDim': [],
  'inference.output.logitInputScale': [1],
  'inference.output.embeddingTranspose': [false],
  'inference.output.embeddingPostprocessor': [],
  'inference.layerPattern.residualBranchScale': [1],
};

const FIRST_NORM = /^(model\.|language_model\.)*layers\.0\.input_layernorm\.weight$/;

/** The model that the manifest describes, even where that disagrees with the checkpoint it was made from. */
export function readRdrrSettings({ manifest: values, tensors }: RdrrArtifact): Blueprint {
  const manifest = new Settings(MANIFEST_FILE, values ?? {});
  refuseNotComputed(manifest);
  const names = [...tensors.keys()];
  const holds = (ending: string): boolean => names.some((name) => name.endsWith(ending));
  const isGpt2 = holds('attn.c_attn.weight');
  if (!isGpt2 && !(holds('self_attn.q_proj.weight') && names.some((name) => FIRST_NORM.test(name)))) {
    throw unsupportedArchitecture(
      holds('attn_q.weight') ? 'RDRR made from GGUF' : `RDRR ${manifest.text('modelType', 'unknown')}`,
    );
  }

  const [sizes, inference] = [manifest.section('architecture'), manifest.section('inference')];
  const [attention, norms, ffn, output] = ['attention', 'normalization', 'ffn', 'output'].map((key) =>
    inference.section(key),
  );
  const hiddenSize = sizes.count('hiddenSize');
  const numHeads = sizes.count('numAttentionHeads');
  const headDim = sizes.count('headDim', Math.floor(hiddenSize / numHeads));
  const scale = attention.positive('queryPreAttnScalar', headDim) ** -0.5;
  const window = attention.positiveOrNull('slidingWindow');
  const layerCount = sizes.count('numLayers', undefined, 'layerCount');
  const slidesByLayer = readSlidingLayers(inference.section('layerPattern'), layerCount, window !== null);
  const norm: NormSpec = {
    kind: isGpt2 ? 'layer' : 'rms',
    epsilon: norms.number('rmsNormEps'),
    weightOffset: norms.flag('rmsNormWeightOffset', false) ? 1 : 0,
  };
  const usualScale = output.flag('scaleEmbeddings', false) ? Math.sqrt(hiddenSize) : 1;
  const model = {
    vocabSize: sizes.count('vocabSize'),
    hiddenSize,
    maxPositions: sizes.count('maxSeqLen', undefined, null),
    eosTokenIds: manifest.tokenIds('eos_token_id'),
    embeddingScale: output.positive('embeddingScale', usualScale),
    hasLearnedPositions: isGpt2,
    finalNorm: norm,
    // A tied head is stored all the same where it is quantized and the embeddings are not.
    tiedHead: output.flag('tieWordEmbeddings', false) && !holds('lm_head.weight'),
    logitScale: 1,
    logitSoftcap: output.positiveOrNull('finalLogitSoftcapping'),
    checkpoint: isGpt2 ? gpt2Checkpoint(hiddenSize) : {},
  };
  const family = isGpt2 ? 'gpt2' : guessFamily(holds);
  const hasSandwichNorms = norms.flag('preFeedforwardNorm', false) || norms.flag('postFeedforwardNorm', false);
  const decoder = stack({ model, layerCount, norm }, (layer) => ({
    mixer: attentionBlock({
      numHeads,
      numKvHeads: sizes.count('numKeyValueHeads', numHeads),
      headDim,
      scale,
      window: slidesByLayer[layer] ? window : null,
      softcap: attention.positiveOrNull('attnLogitSoftcapping'),
      rope: isGpt2 ? null : readRope(inference.section('rope'), headDim, slidesByLayer[layer]),
      qkNorm: attention.flag('queryKeyNorm', false) ? norm : null,
      biased: isGpt2 ? 'all' : biasedProjections(attention.flag('attentionBias', false), holds),
      ggufPairsRows: family === 'llama',
    }),
    ffn: ffnBlock({
      size: sizes.count('intermediateSize'),
      activation: ffn.choice('activation', ACTIVATIONS),
      isGated: ffn.flag('gatedActivation', true),
      isBiased: isGpt2 || holds('up_proj.bias'),
    }),
    norms: hasSandwichNorms ? 'both' : 'before',
  }));
  return buildModel(family, decoder);
}

function refuseNotComputed(manifest: Settings): void {
  for (const [path, harmless] of Object.entries(NOT_COMPUTED)) {
    const sections = path.split('.');
    const key = sections.pop() ?? path;
    sections.reduce((settings, name) => settings.section(name), manifest).refuse(key, ...harmless);
  }
}

function biasedProjections(hasAttentionBias: boolean, holds: (ending: string) => boolean): AttentionBlock['biased'] {
  if (!hasAttentionBias) return 'none';
  return holds('o_proj.bias') ? 'all' : 'qkv';
}

/** A manifest names no family. */
function guessFamily(holds: (ending: string) => boolean): string {
  if (holds('pre_feedforward_layernorm.weight')) return holds('q_norm.weight') ? 'gemma3' : 'gemma2';
  if (holds('q_norm.weight')) return 'qwen3';
  return holds('q_proj.bias') && !holds('o_proj.bias') ? 'qwen2' : 'llama';
}

function readSlidingLayers(pattern: Settings, layerCount: number, hasWindow: boolean): boolean[] {
  const rules: Record<string, (layer: number) => boolean> = {
    uniform: () => hasWindow,
    alternating: (layer) => layer % 2 !== pattern.choice('globalPattern', { even: 0, odd: 1 }),
    every_n: (layer) => layer % pattern.count('period') !== pattern.number('offset', 0) % pattern.count('period'),
    custom: () => {
      throw pattern.invalid('layerTypes', `a list of ${layerCount} layer types`);
    },
  };
  const rule = pattern.choice('type', rules, 'uniform');
  if (rule === rules.custom) return slidingLayers(pattern, layerCount, rule, 'layerTypes');
  return Array.from({ length: layerCount }, (_, layer) => rule(layer));
}

/** A field's twin for sliding layers: ropeTheta has ropeLocalTheta, and yarnBetaFast has ropeLocalYarnBetaFast. */
export function localRopeKey(key: string): string {
  const rest = key.replace(/^rope/, '');
  return `ropeLocal${rest[0].toUpperCase()}${rest.slice(1)}`;
}

/** Sliding layers read the twins where the model has a local theta. */
function readRope(rope: Settings, headDim: number, slides: boolean): RopeSpec {
  const isLocal = slides && rope.has('ropeLocalTheta');
  const key = (name: string): string => (isLocal ? localRopeKey(name) : name);
  const rotaryDim = Math.floor(headDim * rope.positive(key('partialRotaryFactor'), 1));
  return {
    ...plainRope(rope.positive(key('ropeTheta')), rotaryDim, readScaling(rope, key)),
    pairing: rope.flag('ropeInterleaved', false) ? 'adjacent' : 'half',
  };
}

function readScaling(rope: Settings, key: (name: string) => string): RopeScaling {
  const type = rope.choice(
    key('ropeScalingType'),
    { none: 'none', linear: 'linear', yarn: 'yarn', llama3: 'llama3' } as const,
    'none',
  );
  if (type === 'none') return { type };
  const factor = rope.positive(key('ropeScalingFactor'));
  if (type === 'linear') return { type, factor };
  // Doppler has no llama3 scaling: these three fields are Faultline's own.
  if (type === 'llama3') {
    return {
      type,
      factor,
      lowFreqFactor: rope.positive(key('llama3LowFreqFactor')),
      highFreqFactor: rope.positive(key('llama3HighFreqFactor')),
      originalMaxPositions: rope.positive(key('llama3OriginalMaxPos')),
    };
  }
  return {
    type,
    factor,
    betaFast: rope.positive(key('yarnBetaFast')),
    betaSlow: rope.positive(key('yarnBetaSlow')),
    originalMaxPositions: rope.positive(key('yarnOriginalMaxPos')),
    attentionFactor: rope.positive(key('yarnAttentionFactor'), yarnAttentionFactor(factor)),
    truncate: rope.flag(key('yarnTruncate'), true),
  };
}
