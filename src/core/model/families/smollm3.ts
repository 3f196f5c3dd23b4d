import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Family } from './family.ts';
import { attentionBias, readLlamaLike, slidingLayers, stack, switchedWindow } from './llama-like.ts';

const DEFAULTS = {
  vocab_size: 128_256,
  hidden_size: 2048,
  intermediate_size: 11_008,
  num_hidden_layers: 36,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  max_position_embeddings: 32_768,
  eos_token_id: 128_001,
  tie_word_embeddings: true,
  rope_theta: 2_000_000,
};

/** Llama, in which every fourth layer has no RoPE. There it turns no values, so that a patch can have it turn some. */
export const smollm3: Family = {
  name: 'smollm3',
  title: 'SmolLM3',
  modelTypes: ['smollm3'],
  configKeys: { 'rope.rotaryDim': 'no_rope_layers' },
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    const parts = readLlamaLike(config);
    const { rope } = parts.attention;
    // Despite its name, the list has a 1 for each layer with RoPE.
    const listed = config.wholeNumbers('no_rope_layers');
    if (listed && listed.length < parts.layerCount) throw config.invalid('no_rope_layers', 'a 0 or 1 for each layer');
    const hasRope = (layer: number): boolean =>
      (listed?.[layer] ?? (layer + 1) % config.count('no_rope_layer_interval', 4)) !== 0;
    const window = switchedWindow(config);
    const slides = slidingLayers(config, parts.layerCount, (layer) => !hasRope(layer));
    return stack(parts, (layer) => ({
      mixer: attention({
        ...parts.attention,
        rope: hasRope(layer) ? rope : rope && { ...rope, rotaryDim: 0 },
        window: slides[layer] ? window : null,
        biased: attentionBias(config),
        ggufPairsRows: true,
      }),
      ffn: ffn({ ...parts.ffn, isBiased: config.flag('mlp_bias', false) }),
    }));
  },
  // llama.cpp leaves RoPE out of every fourth layer, whatever the file says.
  gguf: { otherKeys: ['attention.rope_pattern'] },
};
