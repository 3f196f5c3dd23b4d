import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Family } from './family.ts';
import { attentionBias, readLlamaLike, stack } from './llama-like.ts';
import { QWEN_DEFAULTS, qwenWindows } from './qwen2.ts';

export const qwen3: Family = {
  name: 'qwen3',
  title: 'Qwen3',
  modelTypes: ['qwen3'],
  read(stated) {
    const config = stated.withDefaults({ ...QWEN_DEFAULTS, head_dim: 128 });
    const parts = readLlamaLike(config);
    const windows = qwenWindows(config, parts.layerCount);
    return stack(parts, (layer) => ({
      mixer: attention({
        ...parts.attention,
        window: windows[layer],
        qkNorm: parts.norm,
        biased: attentionBias(config),
      }),
      ffn: ffn(parts.ffn),
    }));
  },
};
