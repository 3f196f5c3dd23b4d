// The keys that GGUF files of any family may have. In a file, the architecture comes first: `llama.block_count`.

/** The GGUF key of each config.json key. */
export const GGUF_KEYS = {
  vocab_size: 'vocab_size',
  num_hidden_layers: 'block_count',
  max_position_embeddings: 'context_length',
  hidden_size: 'embedding_length',
  intermediate_size: 'feed_forward_length',
  num_attention_heads: 'attention.head_count',
  num_key_value_heads: 'attention.head_count_kv',
  head_dim: 'attention.key_length',
  rms_norm_eps: 'attention.layer_norm_rms_epsilon',
  layer_norm_epsilon: 'attention.layer_norm_epsilon',
  sliding_window: 'attention.sliding_window',
  sliding_window_pattern: 'attention.sliding_window_pattern',
  attn_logit_softcapping: 'attn_logit_softcapping',
  final_logit_softcapping: 'final_logit_softcapping',
  rope_theta: 'rope.freq_base',
  rope_local_base_freq: 'rope.freq_base_swa',
} as const;

export const GGUF_VALUE_LENGTH = 'attention.value_length';

/** In a family whose files may end with layers that predict further tokens. `block_count` includes those. */
export const GGUF_SPARE_LAYER_KEYS = { num_nextn_predict_layers: 'nextn_predict_layers' } as const;

export const GGUF_ROPE_KEYS = {
  rotaryDim: 'rope.dimension_count',
  slidingRotaryDim: 'rope.dimension_count_swa',
  type: 'rope.scaling.type',
  factor: 'rope.scaling.factor',
  oldLinearFactor: 'rope.scale_linear',
  originalMaxPositions: 'rope.scaling.original_context_length',
  extraAttentionFactor: 'rope.scaling.attn_factor',
  truncate: 'rope.scaling.yarn_truncate',
} as const;

/** Only in the families that name it. */
export const GGUF_YARN_STRENGTH = 'rope.scaling.yarn_log_multiplier';

/** They change nothing that llama.cpp computes, unless a family says so: YaRN keeps its usual form. */
export const GGUF_IGNORED_KEYS = [
  'tensor_data_layout',
  ...['finetuned', 'yarn_beta_fast', 'yarn_beta_slow', 'yarn_attn_factor', 'yarn_ext_factor'].map(
    (key) => `rope.scaling.${key}`,
  ),
  // Ollama writes it beside attention.key_length.
  'attention.head_dim',
];
