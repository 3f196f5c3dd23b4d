import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import { readPartialRope, SCALINGS } from '../settings/rope-config.ts';
import { fused } from '../weights/layout.ts';
import type { Family } from './family.ts';
import { readLlamaLike, stack } from './llama-like.ts';

const DEFAULTS = {
  vocab_size: 32_064,
  hidden_size: 3072,
  intermediate_size: 8192,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  max_position_embeddings: 4096,
  original_max_position_embeddings: 4096,
  rms_norm_eps: 1e-5,
  eos_token_id: 32_000,
};

/** Early checkpoints have two other names for LongRoPE. */
const PHI_SCALINGS = {
  default: SCALINGS.default,
  longrope: SCALINGS.longrope,
  su: SCALINGS.longrope,
  yarn: SCALINGS.longrope,
};

/** Also Phi-3.5 and Phi-4. */
export const phi3: Family = {
  name: 'phi3',
  title: 'Phi-3',
  modelTypes: ['phi3'],
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    const parts = readLlamaLike(config, { rope: (_, headDim) => readPartialRope(config, headDim, PHI_SCALINGS) });
    const { numHeads, numKvHeads, headDim } = parts.attention;
    const qkv = { q_proj: numHeads * headDim, k_proj: numKvHeads * headDim, v_proj: numKvHeads * headDim };
    const halves = { gate_proj: parts.ffn.size, up_proj: parts.ffn.size };
    const checkpoint = {
      hf: { ...fused('self_attn.qkv_proj', qkv), ...fused('mlp.gate_up_proj', halves) },
      gguf: { ...fused('attn_qkv', qkv), ...fused('ffn_up', halves) },
    };
    const mixer = attention({ ...parts.attention, window: config.positiveOrNull('sliding_window') });
    return { ...stack(parts, () => ({ mixer, ffn: ffn(parts.ffn) })), checkpoint };
  },
  gguf: {
    assume(stated) {
      // LongRoPE comes as tensors, and no other scaling is known here.
      stated.refuse('rope_scaling');
      // llama.cpp turns the window off.
      return { sliding_window: null };
    },
  },
};
