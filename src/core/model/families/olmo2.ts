import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Family } from './family.ts';
import { attentionBias, readLlamaLike, stack } from './llama-like.ts';
import { LLAMA_DEFAULTS } from './llama.ts';

const DEFAULTS = { ...LLAMA_DEFAULTS, vocab_size: 50_304, eos_token_id: 50_279, rms_norm_eps: 1e-5 };

/** Its norms follow the branches, and those of Q and K span all heads. */
export const olmo2: Family = {
  name: 'olmo2',
  title: 'OLMo 2',
  modelTypes: ['olmo2'],
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    const parts = readLlamaLike(config);
    const mixer = attention({
      ...parts.attention,
      qkNorm: parts.norm,
      normsAllHeads: true,
      biased: attentionBias(config),
    });
    return stack(parts, () => ({ mixer, ffn: ffn(parts.ffn), norms: 'after' }));
  },
  gguf: {
    assume(stated) {
      // OLMo 3 has the same architecture in GGUF, and windows.
      stated.refuse('sliding_window', 0);
      return {};
    },
  },
};
