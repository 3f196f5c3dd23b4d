import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Family } from './family.ts';
import { attentionBias, readLlamaLike, stack } from './llama-like.ts';

export const LLAMA_DEFAULTS = {
  vocab_size: 32_000,
  hidden_size: 4096,
  intermediate_size: 11_008,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  max_position_embeddings: 2048,
  eos_token_id: 2,
};

export const MISTRAL_DEFAULTS = {
  ...LLAMA_DEFAULTS,
  intermediate_size: 14_336,
  num_key_value_heads: 8,
  max_position_embeddings: 131_072,
  sliding_window: 4096,
};

/** Also SmolLM2, and Mistral, which adds a sliding window. llama.cpp ignores that window, so a GGUF has none. */
export const llama: Family = {
  name: 'llama',
  title: 'Llama (with SmolLM2 and Mistral)',
  modelTypes: ['llama', 'mistral'],
  read(stated) {
    const isMistral = stated.raw('model_type') === 'mistral';
    const config = stated.withDefaults(isMistral ? MISTRAL_DEFAULTS : LLAMA_DEFAULTS);
    config.refuse('layer_types');
    const parts = readLlamaLike(config);
    const own = isMistral ? { window: config.positiveOrNull('sliding_window') } : { biased: attentionBias(config) };
    return stack(parts, () => ({
      mixer: attention({ ...parts.attention, ...own, ggufPairsRows: true }),
      ffn: ffn({ ...parts.ffn, isBiased: !isMistral && config.flag('mlp_bias', false) }),
    }));
  },
};
