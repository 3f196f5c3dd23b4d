import { ATTENTION_PROJECTIONS, type Decoder } from '../settings/decoder.ts';
import { readRope } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import { readLlamaLike, slidingLayers, type Family } from './family.ts';

export const GEMMA_DEFAULTS = {
  vocab_size: 256_000,
  hidden_size: 2304,
  intermediate_size: 9216,
  num_hidden_layers: 26,
  num_attention_heads: 8,
  num_key_value_heads: 4,
  head_dim: 256,
  hidden_activation: 'gelu_pytorch_tanh',
  max_position_embeddings: 8192,
  eos_token_id: 1,
  tie_word_embeddings: true,
  query_pre_attn_scalar: 256,
  sliding_window: 4096,
};

/** What Gemma 2 and 3 share. Every layer slides but the last of each `period`. */
export function readGemma(config: Settings, period: number, rope = readRope): { decoder: Decoder; slides: boolean[] } {
  config.refuse('use_bidirectional_attention', false);
  const base = readLlamaLike(config, { activationKey: 'hidden_activation', rope });
  const slides = slidingLayers(config, base.layers.length, (layer) => (layer + 1) % period !== 0);
  const window = config.positiveOrNull('sliding_window');
  const scale = config.positive('query_pre_attn_scalar') ** -0.5;
  const decoder: Decoder = {
    ...base,
    embeddingScale: Math.sqrt(base.hiddenSize),
    norm: { ...base.norm, weightOffset: 1 },
    hasSandwichNorms: true,
    biased: config.flag('attention_bias', false) ? ATTENTION_PROJECTIONS : [],
    logitSoftcap: config.positiveOrNull('final_logit_softcapping'),
    layers: base.layers.map((layer, index) => ({ ...layer, scale, window: slides[index] ? window : null })),
  };
  return { decoder, slides };
}

/** GGUF has no key for it. llama.cpp knows the 27B models, whose value differs, by their number of layers. */
export function ggufQueryScalar(stated: Settings, layersOf27B: number): number {
  const is27B = stated.count('num_hidden_layers') === layersOf27B;
  return is27B ? stated.count('hidden_size') / stated.count('num_attention_heads') : stated.count('head_dim');
}

export const gemma2: Family = {
  name: 'gemma2',
  modelTypes: ['gemma2'],
  read(stated) {
    const config = stated.withDefaults({ ...GEMMA_DEFAULTS, final_logit_softcapping: 30, attn_logit_softcapping: 50 });
    return { ...readGemma(config, 2).decoder, attentionSoftcap: config.positiveOrNull('attn_logit_softcapping') };
  },
  ggufPairsRows: false,
  ggufAssumptions: (stated) => ({ query_pre_attn_scalar: ggufQueryScalar(stated, 46) }),
};
