import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import { fused } from '../weights/layout.ts';
import type { Family } from './family.ts';
import { attentionBias, layerKinds, readLlamaLike, stack } from './llama-like.ts';
import { LLAMA_DEFAULTS } from './llama.ts';

/**
 * Llama with four multipliers. Granite 4 names another model type, and is the same where it has neither Mamba layers
 * nor experts; its FFN is then the one that experts would share.
 */
export const granite: Family = {
  name: 'granite',
  title: 'Granite',
  modelTypes: ['granite', 'granitemoehybrid'],
  configKeys: {
    embeddingScale: 'embedding_multiplier',
    'attention.scale': 'attention_multiplier',
    residualScale: 'residual_multiplier',
    logitScale: '1 / logits_scaling',
  },
  read(stated) {
    const isFour = stated.raw('model_type') === 'granitemoehybrid';
    const config = stated.withDefaults({
      ...LLAMA_DEFAULTS,
      ...(isFour && { num_local_experts: 8, layer_types: ['mamba'] }),
    });
    config.refuse('num_local_experts', 0);
    const parts = readLlamaLike(config);
    layerKinds(config, parts.layerCount, { attention: true }, () => true);
    const size = isFour ? config.count('shared_intermediate_size', 1024) : parts.ffn.size;
    const hasRope = !isFour || config.raw('position_embedding_type') === 'rope';
    const decoder = stack(parts, () => ({
      mixer: attention({
        ...parts.attention,
        rope: hasRope ? parts.attention.rope : null,
        scale: config.positive('attention_multiplier', 1),
        biased: attentionBias(config),
        ggufPairsRows: true,
      }),
      ffn: ffn({ ...parts.ffn, size, isBiased: config.flag('mlp_bias', false) }),
      residualScale: config.positive('residual_multiplier', 1),
    }));
    const shared = {
      ...fused('shared_mlp.input_linear', { gate_proj: size, up_proj: size }),
      down_proj: 'shared_mlp.output_linear',
    };
    return {
      ...decoder,
      embeddingScale: config.positive('embedding_multiplier', 1),
      logitScale: 1 / config.positive('logits_scaling', 1),
      checkpoint: isFour ? { hf: shared } : {},
    };
  },
};
