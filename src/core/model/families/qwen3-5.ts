import { attention } from '../blocks/attention.ts';
import { DELTA_RULE_KEYS, deltaRule } from '../blocks/delta-rule.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Block } from '../graph/builder.ts';
import type { Decoder } from '../graph/decoder.ts';
import { GGUF_ROPE_KEYS, GGUF_SPARE_LAYER_KEYS } from '../settings/gguf-keys.ts';
import { readPartialRope } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family, GgufContents, GgufDialect } from './family.ts';
import { attentionBias, layerKinds, readLlamaLike, stack, withNormsAroundZero, type LlamaParts } from './llama-like.ts';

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
export function readQwen35(config: Settings, ffnOf: (parts: LlamaParts) => Block): Decoder {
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

const RECURRENT_LAYERS = 'attention.recurrent_layers';
const SECTIONS = 'rope.dimension_sections';

export const QWEN3_5_GGUF = {
  keys: { ...DELTA_RULE_KEYS, ...GGUF_SPARE_LAYER_KEYS, full_attention_interval: 'full_attention_interval' },
  otherKeys: [RECURRENT_LAYERS, SECTIONS],
  assume(stated: Settings, { keys }: GgufContents): Record<string, unknown> {
    refuseStillPairs(keys, keys.count(GGUF_ROPE_KEYS.rotaryDim, stated.count('head_dim')) / 2);
    const listed = keys.raw(RECURRENT_LAYERS);
    const recurs = listed === undefined ? null : [listed].flat().slice(0, stated.count('num_hidden_layers'));
    return {
      layer_types: recurs?.map((isLinear) => (isLinear ? 'linear_attention' : 'full_attention')),
      full_attention_interval: stated.count('full_attention_interval', 4),
      linear_value_head_dim: stated.count('linear_value_dim') / stated.count('linear_num_value_heads'),
      partial_rotary_factor: 1,
    };
  },
} satisfies GgufDialect;

/** Pairs take their position from three sections in turn. In text all three agree, but a pair past its section's end stays still. */
function refuseStillPairs(keys: Settings, pairs: number): void {
  const sections = keys.wholeNumbers(SECTIONS);
  if (!sections) throw keys.invalid(SECTIONS, 'a list of whole numbers');
  const period = sections.reduce((sum, size) => sum + size, 0);
  const sectors = Array.from({ length: pairs }, (_, pair) => pair % period);
  if (!sectors.every((sector) => sector < 3 * sections[sector % 3])) throw keys.unsupported(SECTIONS);
}

export const qwen35: Family = {
  name: 'qwen35',
  title: 'Qwen3.5',
  modelTypes: ['qwen3_5_text', 'qwen3_5'],
  read: (stated) => readQwen35(stated.withDefaults(QWEN3_5_DEFAULTS), (parts) => ffn(parts.ffn)),
  gguf: QWEN3_5_GGUF,
};
