import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import { CONVOLUTION_KEYS, shortConvolution } from '../blocks/short-convolution.ts';
import type { Block } from '../graph/builder.ts';
import { GGUF_KEYS } from '../settings/gguf-keys.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family } from './family.ts';
import { layerKinds, readLlamaLike, stack } from './llama-like.ts';

const DEFAULTS = {
  vocab_size: 65_536,
  hidden_size: 2560,
  intermediate_size: 12_288,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  num_key_value_heads: 8,
  max_position_embeddings: 128_000,
  eos_token_id: 2,
  rope_theta: 1_000_000,
  block_ffn_dim_multiplier: 1,
};

const CHECKPOINT = {
  hf: {
    input_norm: 'operator_norm',
    q_norm: 'self_attn.q_layernorm',
    k_norm: 'self_attn.k_layernorm',
    o_proj: 'self_attn.out_proj',
    ffn_norm: 'ffn_norm',
    gate_proj: 'feed_forward.w1',
    up_proj: 'feed_forward.w3',
    down_proj: 'feed_forward.w2',
    final_norm: 'embedding_norm',
  },
  gguf: { final_norm: 'token_embd_norm' },
};

function ffnSize(config: Settings): number {
  const stated = config.count('block_ff_dim', config.count('intermediate_size'));
  if (!config.flag('block_auto_adjust_ff_dim', true)) return stated;
  const twoThirds = Math.floor((2 * stated) / 3);
  if (!config.has('block_ffn_dim_multiplier')) return twoThirds;
  const multiple = config.count('block_multiple_of', 256);
  return multiple * Math.ceil(Math.floor(config.positive('block_ffn_dim_multiplier') * twoThirds) / multiple);
}

export const lfm2: Family = {
  name: 'lfm2',
  title: 'LFM2',
  modelTypes: ['lfm2', 'lfm2_vl'],
  read(stated) {
    const config = stated.withDefaults({ ...DEFAULTS, rms_norm_eps: stated.number('norm_eps', 1e-5) });
    const parts = readLlamaLike(config);
    const full = attention({ ...parts.attention, qkNorm: parts.norm });
    const conv = shortConvolution({ taps: config.count('conv_L_cache', 3), isBiased: config.flag('conv_bias', false) });
    const byList = (layer: number): Block =>
      (config.wholeNumbers('full_attn_idxs')?.includes(layer) ?? true) ? full : conv;
    const mixers = layerKinds(config, parts.layerCount, { full_attention: full, conv }, byList);
    const gated = ffn({ ...parts.ffn, size: ffnSize(config), activation: 'silu' });
    const tiedHead = config.flag('tie_embedding', config.flag('tie_word_embeddings', true));
    return { ...stack(parts, (layer) => ({ mixer: mixers[layer], ffn: gated })), tiedHead, checkpoint: CHECKPOINT };
  },
  gguf: {
    keys: CONVOLUTION_KEYS,
    assume(stated, { keys }) {
      stated.refuse('sliding_window', 0);
      const kvHeads = keys.raw(GGUF_KEYS.num_key_value_heads);
      return {
        layer_types: Array.isArray(kvHeads) ? kvHeads.map((heads) => (heads ? 'full_attention' : 'conv')) : null,
        conv_L_cache: stated.count('conv_L_cache'),
        block_auto_adjust_ff_dim: false,
      };
    },
  },
};
