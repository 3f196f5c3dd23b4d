import { attention } from '../blocks/attention.ts';
import { DELTA_RULE_KEYS } from '../blocks/delta-rule.ts';
import { SHARED_EXPERT_KEYS } from '../blocks/experts.ts';
import { ffn } from '../blocks/ffn.ts';
import { fused } from '../weights/layout.ts';
import type { Family, GgufDialect } from './family.ts';
import { attentionBias, layerKinds, readLlamaLike, stack } from './llama-like.ts';
import { LLAMA_DEFAULTS } from './llama.ts';

const GGUF: GgufDialect = {
  keys: {
    attention_multiplier: 'attention.scale',
    embedding_multiplier: 'embedding_scale',
    residual_multiplier: 'residual_scale',
    logits_scaling: 'logit_scale',
  },
  // The converter gives a dense Granite 4 the sizes of the parts that it lacks.
  otherKeys: Object.values({ ...DELTA_RULE_KEYS, ...SHARED_EXPERT_KEYS }),
  assume(stated, { keys }) {
    // Here this key is the switch for RoPE.
    keys.refuse('rope.scaling.finetuned', true);
    return {
      attention_multiplier: stated.positiveOrNull('attention_multiplier') ?? stated.count('head_dim') ** -0.5,
      embedding_multiplier: stated.positiveOrNull('embedding_multiplier'),
      residual_multiplier: stated.positiveOrNull('residual_multiplier'),
      logits_scaling: stated.positive('logits_scaling'),
    };
  },
};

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
  gguf: GGUF,
};
