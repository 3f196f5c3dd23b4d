import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Family } from './family.ts';
import { attentionBias, readLlamaLike, stack, withNormsAroundZero } from './llama-like.ts';

const DEFAULTS = {
  vocab_size: 256_000,
  hidden_size: 3072,
  intermediate_size: 24_576,
  num_hidden_layers: 28,
  num_attention_heads: 16,
  num_key_value_heads: 16,
  head_dim: 256,
  hidden_act: 'gelu_pytorch_tanh',
  max_position_embeddings: 8192,
  eos_token_id: 1,
  tie_word_embeddings: true,
};

/** Llama with scaled embeddings, and norms that multiply by 1 + their weight. */
export const gemma: Family = {
  name: 'gemma',
  title: 'Gemma',
  modelTypes: ['gemma'],
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    config.refuse('use_bidirectional_attention', false);
    const parts = withNormsAroundZero(readLlamaLike(config));
    const mixer = attention({ ...parts.attention, biased: attentionBias(config) });
    const decoder = stack(parts, () => ({ mixer, ffn: ffn(parts.ffn) }));
    return { ...decoder, embeddingScale: Math.sqrt(decoder.hiddenSize) };
  },
};
