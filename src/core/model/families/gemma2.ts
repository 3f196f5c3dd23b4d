import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import { readRope } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family } from './family.ts';
import {
  attentionBias,
  readLlamaLike,
  slidingLayers,
  stack,
  withNormsAroundZero,
  type LlamaParts,
} from './llama-like.ts';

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
export function readGemma(config: Settings, period: number, rope = readRope): LlamaParts & { slides: boolean[] } {
  config.refuse('use_bidirectional_attention', false);
  const parts = withNormsAroundZero(readLlamaLike(config, { activationKey: 'hidden_activation', rope }));
  const { model, layerCount } = parts;
  const logitSoftcap = config.positiveOrNull('final_logit_softcapping');
  const scale = config.positive('query_pre_attn_scalar') ** -0.5;
  return {
    ...parts,
    model: { ...model, embeddingScale: Math.sqrt(model.hiddenSize), logitSoftcap },
    attention: { ...parts.attention, scale, biased: attentionBias(config) },
    slides: slidingLayers(config, layerCount, (layer) => (layer + 1) % period !== 0),
  };
}

/** GGUF has no key for it. llama.cpp knows the 27B models, whose value differs, by their number of layers. */
export function ggufQueryScalar(stated: Settings, layersOf27B: number): number {
  const is27B = stated.count('num_hidden_layers') === layersOf27B;
  return is27B ? stated.count('hidden_size') / stated.count('num_attention_heads') : stated.count('head_dim');
}

export const gemma2: Family = {
  name: 'gemma2',
  title: 'Gemma 2',
  modelTypes: ['gemma2'],
  read(stated) {
    const config = stated.withDefaults({ ...GEMMA_DEFAULTS, final_logit_softcapping: 30, attn_logit_softcapping: 50 });
    const parts = readGemma(config, 2);
    const [window, softcap] = ['sliding_window', 'attn_logit_softcapping'].map((key) => config.positiveOrNull(key));
    return stack(parts, (layer) => ({
      mixer: attention({ ...parts.attention, softcap, window: parts.slides[layer] ? window : null }),
      ffn: ffn(parts.ffn),
      norms: 'both',
    }));
  },
  gguf: { assume: (stated) => ({ query_pre_attn_scalar: ggufQueryScalar(stated, 46) }) },
};
