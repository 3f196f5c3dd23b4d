import { QKV, type Decoder } from '../settings/decoder.ts';
import type { Settings } from '../settings/settings.ts';
import { readLlamaLike, slidingLayers, type Family } from './family.ts';

const DEFAULTS = {
  vocab_size: 151_936,
  hidden_size: 4096,
  intermediate_size: 22_016,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  num_key_value_heads: 32,
  max_position_embeddings: 32_768,
  sliding_window: 4096,
};

/** Where Qwen has a sliding window, it is in the later layers. */
export function readQwen(stated: Settings): Decoder {
  const config = stated.withDefaults(DEFAULTS);
  const decoder = readLlamaLike(config);
  const window = config.flag('use_sliding_window', false) ? config.positiveOrNull('sliding_window') : null;
  const slides = slidingLayers(
    config,
    decoder.layers.length,
    (layer) => layer >= config.number('max_window_layers', 28),
  );
  return {
    ...decoder,
    layers: decoder.layers.map((layer, index) => ({ ...layer, window: slides[index] ? window : null })),
  };
}

export const qwen2: Family = {
  name: 'qwen2',
  modelTypes: ['qwen2'],
  read: (config) => ({ ...readQwen(config), biased: QKV }),
  ggufPairsRows: false,
};
