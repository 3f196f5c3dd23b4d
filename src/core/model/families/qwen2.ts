import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family } from './family.ts';
import { readLlamaLike, slidingLayers, stack, switchedWindow } from './llama-like.ts';

export const QWEN_DEFAULTS = {
  vocab_size: 151_936,
  hidden_size: 4096,
  intermediate_size: 22_016,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  num_key_value_heads: 32,
  max_position_embeddings: 32_768,
  sliding_window: 4096,
};

/** Each layer's window. Where Qwen has one, it is in the later layers. */
export function qwenWindows(config: Settings, layerCount: number): (number | null)[] {
  const window = switchedWindow(config);
  const slides = slidingLayers(config, layerCount, (layer) => layer >= config.number('max_window_layers', 28));
  return slides.map((isSliding) => (isSliding ? window : null));
}

export const qwen2: Family = {
  name: 'qwen2',
  title: 'Qwen2',
  modelTypes: ['qwen2'],
  read(stated) {
    const config = stated.withDefaults(QWEN_DEFAULTS);
    const parts = readLlamaLike(config);
    const windows = qwenWindows(config, parts.layerCount);
    return stack(parts, (layer) => ({
      mixer: attention({ ...parts.attention, window: windows[layer], biased: 'qkv' }),
      ffn: ffn(parts.ffn),
    }));
  },
};
