import type { Decoder } from '../settings/decoder.ts';
import { readRope } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Activation } from '../spec.ts';

export interface Family {
  /** Also its `general.architecture` in GGUF. */
  name: string;
  /** Its values of `model_type` in config.json. */
  modelTypes: readonly string[];
  /** Reads config.json, with the defaults that Transformers has for absent keys. */
  read(config: Settings): Decoder;
  /** Whether llama.cpp stores each head's Q and K rows in adjacent-pair order. */
  ggufPairsRows: boolean;
  /** What llama.cpp takes for granted, in config.json's terms. `stated` is what the GGUF file says, in the same terms. */
  ggufAssumptions?(stated: Settings): Record<string, unknown>;
}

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

/** What Llama and its descendants share. A family then changes what differs. */
export function readLlamaLike(config: Settings, { activationKey = 'hidden_act', rope = readRope } = {}): Decoder {
  const hiddenSize = config.count('hidden_size');
  const numHeads = config.count('num_attention_heads');
  const headDim = config.count('head_dim', Math.floor(hiddenSize / numHeads));
  const layer = { rope: rope(config, headDim), scale: headDim ** -0.5, window: null };
  return {
    vocabSize: config.count('vocab_size'),
    hiddenSize,
    intermediateSize: config.count('intermediate_size'),
    numHeads,
    numKvHeads: config.count('num_key_value_heads', numHeads),
    headDim,
    maxPositions: config.count('max_position_embeddings', undefined, null),
    embeddingScale: 1,
    tiedHead: config.flag('tie_word_embeddings', false),
    logitSoftcap: null,
    eosTokenIds: config.tokenIds('eos_token_id'),
    norm: { kind: 'rms', epsilon: config.number('rms_norm_eps', 1e-6), weightOffset: 0 },
    hasQkNorm: false,
    hasSandwichNorms: false,
    hasLearnedPositions: false,
    biased: [],
    attentionSoftcap: null,
    ffn: { activation: config.choice(activationKey, HF_ACTIVATIONS, 'silu'), gated: true },
    layers: Array.from({ length: config.count('num_hidden_layers', undefined, 'layerCount') }, () => layer),
  };
}

/** Whether each layer has a sliding window: from `layer_types` where that is given, else by the family's rule. */
export function slidingLayers(
  config: Settings,
  layerCount: number,
  rule: (layer: number) => boolean,
  key = 'layer_types',
): boolean[] {
  const types = config.raw(key);
  if (types === undefined) return Array.from({ length: layerCount }, (_, layer) => rule(layer));
  if (!Array.isArray(types) || types.length !== layerCount) {
    throw config.invalid(key, `a list of ${layerCount} layer types`);
  }
  const known = ['full_attention', 'sliding_attention'];
  if (!types.every((type) => known.includes(type))) throw config.unsupported(key, known);
  return types.map((type) => type === 'sliding_attention');
}
