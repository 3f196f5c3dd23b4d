// The config keys that most families took from Llama.
import type { AttentionBlock } from '../blocks/attention.ts';
import type { FfnBlock } from '../blocks/ffn.ts';
import { residualLayer, type LayerBlock } from '../blocks/layer.ts';
import type { Decoder } from '../graph/decoder.ts';
import type { Activation, NormSpec } from '../graph/settings.ts';
import { readRope } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';

export const HF_ACTIVATIONS: Readonly<Record<string, Activation>> = {
  silu: 'silu',
  swish: 'silu',
  gelu: 'gelu',
  gelu_python: 'gelu',
  gelu_new: 'gelu_tanh',
  gelu_fast: 'gelu_tanh',
  gelu_accurate: 'gelu_tanh',
  gelu_pytorch_tanh: 'gelu_tanh',
  gelu_python_tanh: 'gelu_tanh',
  quick_gelu: 'quick_gelu',
  relu: 'relu',
  relu2: 'relu2',
};

/** The settings of a plain Llama. A family changes what differs, and picks each layer's blocks. */
export interface LlamaParts {
  model: Omit<Decoder, 'layers'>;
  layerCount: number;
  norm: NormSpec;
  attention: AttentionBlock;
  ffn: FfnBlock;
}

export function readLlamaLike(config: Settings, { activationKey = 'hidden_act', rope = readRope } = {}): LlamaParts {
  const hiddenSize = config.count('hidden_size');
  const numHeads = config.count('num_attention_heads');
  const headDim = config.count('head_dim', Math.floor(hiddenSize / numHeads));
  const norm: NormSpec = { kind: 'rms', epsilon: config.number('rms_norm_eps', 1e-6), weightOffset: 0 };
  return {
    model: {
      vocabSize: config.count('vocab_size'),
      hiddenSize,
      maxPositions: config.count('max_position_embeddings', undefined, null),
      eosTokenIds: config.tokenIds('eos_token_id'),
      embeddingScale: 1,
      hasLearnedPositions: false,
      finalNorm: norm,
      tiedHead: config.flag('tie_word_embeddings', false),
      logitScale: 1,
      logitSoftcap: null,
    },
    layerCount: config.count('num_hidden_layers', undefined, 'layerCount'),
    norm,
    attention: {
      numHeads,
      numKvHeads: config.count('num_key_value_heads', numHeads),
      headDim,
      scale: headDim ** -0.5,
      window: null,
      softcap: null,
      rope: rope(config, headDim),
      qkNorm: null,
      biased: 'none',
      ggufPairsRows: false,
    },
    ffn: {
      size: config.count('intermediate_size'),
      activation: config.choice(activationKey, HF_ACTIVATIONS, 'silu'),
      isGated: true,
      isBiased: false,
    },
  };
}

/** The same parts, where every norm multiplies by 1 + its weight. */
export function withNormsAroundZero(parts: LlamaParts): LlamaParts {
  const norm = { ...parts.norm, weightOffset: 1 };
  return { ...parts, norm, model: { ...parts.model, finalNorm: norm } };
}

export function attentionBias(config: Settings): AttentionBlock['biased'] {
  return config.flag('attention_bias', false) ? 'all' : 'none';
}

export function stack(
  { model, layerCount, norm }: Pick<LlamaParts, 'model' | 'layerCount' | 'norm'>,
  blocksOf: (layer: number) => Omit<LayerBlock, 'norm'>,
): Decoder {
  const layers = Array.from({ length: layerCount }, (_, layer) => residualLayer({ norm, ...blocksOf(layer) }));
  return { ...model, layers };
}

/** The window of a family whose config gives its size even where it is switched off. */
export function switchedWindow(config: Settings): number | null {
  return config.flag('use_sliding_window', false) ? config.positiveOrNull('sliding_window') : null;
}

/** Whether each layer has a sliding window: from `layer_types` where that is given, else by the family's rule. */
export function slidingLayers(
  config: Settings,
  layerCount: number,
  rule: (layer: number) => boolean,
  key = 'layer_types',
): boolean[] {
  const kinds = { full_attention: false, sliding_attention: true };
  return layerKinds(config, layerCount, kinds, rule, key);
}

/** What each layer's entry in `layer_types` means, or else what the family's rule says. */
export function layerKinds<Kind>(
  config: Settings,
  layerCount: number,
  kinds: Record<string, Kind>,
  rule: (layer: number) => Kind,
  key = 'layer_types',
): Kind[] {
  const types = config.raw(key);
  if (types === undefined) return Array.from({ length: layerCount }, (_, layer) => rule(layer));
  if (!Array.isArray(types) || types.length !== layerCount) {
    throw config.invalid(key, `a list of ${layerCount} layer types`);
  }
  if (!types.every((type) => Object.hasOwn(kinds, type))) throw config.unsupported(key, Object.keys(kinds));
  return types.map((type) => kinds[type]);
}

/** The size of an expert in a GGUF file. Without one, llama.cpp shares the plain FFN's among the chosen experts. */
export function ggufExpertSize(stated: Settings): number {
  const size = stated.positiveOrNull('moe_intermediate_size');
  return size ?? Math.floor(stated.count('intermediate_size') / stated.count('num_experts_per_tok'));
}

/** Transformers 5 writes the number of experts under another key than most checkpoints have. */
export function expertCount(config: Settings, key: string): number {
  return config.count(config.has('num_local_experts') ? 'num_local_experts' : key, undefined, 'expertCount');
}
