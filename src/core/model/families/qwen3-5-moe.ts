import { EXPERT_KEYS, experts, SHARED_EXPERT_KEYS } from '../blocks/experts.ts';
import type { Family } from './family.ts';
import { expertCount, ggufExpertSize } from './llama-like.ts';
import { QWEN3_5_DEFAULTS, QWEN3_5_GGUF, readQwen35 } from './qwen3-5.ts';

const DEFAULTS = {
  ...QWEN3_5_DEFAULTS,
  hidden_size: 2048,
  num_hidden_layers: 40,
  num_key_value_heads: 2,
  moe_intermediate_size: 512,
  shared_expert_intermediate_size: 512,
  num_experts: 256,
  num_experts_per_tok: 8,
};

export const qwen35Moe: Family = {
  name: 'qwen35moe',
  title: 'Qwen3.5-MoE',
  modelTypes: ['qwen3_5_moe_text', 'qwen3_5_moe'],
  configKeys: { 'router.topK': 'num_experts_per_tok' },
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    return readQwen35(config, ({ ffn: { activation } }) =>
      experts({
        count: expertCount(config, 'num_experts'),
        size: config.count('moe_intermediate_size'),
        activation,
        router: { topK: config.count('num_experts_per_tok'), normalize: true },
        shared: { size: config.count('shared_expert_intermediate_size'), isScaled: true },
      }),
    );
  },
  gguf: {
    ...QWEN3_5_GGUF,
    keys: { ...QWEN3_5_GGUF.keys, ...EXPERT_KEYS, ...SHARED_EXPERT_KEYS },
    assume: (stated, file) => ({
      ...QWEN3_5_GGUF.assume(stated, file),
      moe_intermediate_size: ggufExpertSize(stated),
      shared_expert_intermediate_size:
        stated.positiveOrNull('shared_expert_intermediate_size') ?? stated.raw('intermediate_size'),
      // No layer has a plain FFN, so files need not give its size.
      intermediate_size: ggufExpertSize(stated),
    }),
  },
};
