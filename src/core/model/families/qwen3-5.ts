import { attention } from '../blocks/attention.ts';
import { deltaRule } from '../blocks/delta-rule.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Block } from '../graph/builder.ts';
import type { Decoder } from '../graph/decoder.ts';
import { readPartialRope } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family } from './family.ts';
import { attentionBias, layerKinds, readLlamaLike, stack, withNormsAroundZero, type Parts } from './llama-like.ts';

export const QWEN3_5_DEFAULTS = {
  vocab_size: 248_320,
  hidden_size: 4096,
  intermediate_size: 12_288,
  num_hidden_layers: 32,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  head_dim: 256,
  max_position_embeddings: 32_768,
  partial_rotary_factor: 0.25,
  full_attention_interval: 4,
  linear_conv_kernel_dim: 4,
  linear_key_head_dim: 128,
  linear_value_head_dim: 128,
  linear_num_key_heads: 16,
  linear_num_value_heads: 32,
};

/** What the dense and the sparse Qwen3.5 share: most layers have linear attention, and the rest gate their output. */
export function readQwen35(config: Settings, ffnOf: (parts: Parts) => Block): Decoder {
  config.refuse('attn_output_gate', true);
  const parts = withNormsAroundZero(readLlamaLike(config, { rope: readPartialRope }));
  const full = attention({
    ...parts.attention,
    qkNorm: parts.norm,
    biased: attentionBias(config),
    hasOutputGate: true,
  });
  const linear = deltaRule({
    keyHeads: config.count('linear_num_key_heads'),
    valueHeads: config.count('linear_num_value_heads'),
    keyDim: config.count('linear_key_head_dim'),
    valueDim: config.count('linear_value_head_dim'),
    taps: config.count('linear_conv_kernel_dim'),
    activation: 'silu',
    // Unlike every other norm here, this one has no 1 added to its weight.
    norm: { ...parts.norm, weightOffset: 0 },
  });
  config.refuse('hidden_act', 'silu');
  const byInterval = (layer: number): Block =>
    (layer + 1) % config.count('full_attention_interval') === 0 ? full : linear;
  const mixers = layerKinds(config, parts.layerCount, { full_attention: full, linear_attention: linear }, byInterval);
  const decoder = stack(parts, (layer) => ({ mixer: mixers[layer], ffn: ffnOf(parts) }));
  return { ...decoder, checkpoint: { gguf: { ffn_norm: 'post_attention_norm' } } };
}

export const qwen35: Family = {
  name: 'qwen35',
  title: 'Qwen3.5',
  modelTypes: ['qwen3_5_text', 'qwen3_5'],
  read: (stated) => readQwen35(stated.withDefaults(QWEN3_5_DEFAULTS), (parts) => ffn(parts.ffn)),
};
