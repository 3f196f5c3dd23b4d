import { attention } from '../blocks/attention.ts';
import { EXPERT_KEYS, experts } from '../blocks/experts.ts';
import { ffn } from '../blocks/ffn.ts';
import type { Family } from './family.ts';
import { attentionBias, expertCount, ggufExpertSize, readLlamaLike, stack, switchedWindow } from './llama-like.ts';
import { QWEN_DEFAULTS } from './qwen2.ts';

const DEFAULTS = {
  ...QWEN_DEFAULTS,
  hidden_size: 2048,
  intermediate_size: 6144,
  num_hidden_layers: 24,
  num_key_value_heads: 4,
  moe_intermediate_size: 768,
  num_experts: 128,
  num_experts_per_tok: 8,
};

export const qwen3Moe: Family = {
  name: 'qwen3moe',
  title: 'Qwen3-MoE',
  modelTypes: ['qwen3_moe'],
  configKeys: { 'router.topK': 'num_experts_per_tok', 'router.normalize': 'norm_topk_prob' },
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    const parts = readLlamaLike(config);
    const window = switchedWindow(config);
    const mixer = attention({ ...parts.attention, window, qkNorm: parts.norm, biased: attentionBias(config) });
    const sparse = experts({
      count: expertCount(config, 'num_experts'),
      size: config.count('moe_intermediate_size'),
      activation: parts.ffn.activation,
      router: { topK: config.count('num_experts_per_tok'), normalize: config.flag('norm_topk_prob', false) },
    });
    const isDense = (layer: number): boolean =>
      !!config.wholeNumbers('mlp_only_layers')?.includes(layer) ||
      (layer + 1) % config.count('decoder_sparse_step', 1) !== 0;
    return stack(parts, (layer) => ({ mixer, ffn: isDense(layer) ? ffn(parts.ffn) : sparse }));
  },
  gguf: {
    keys: EXPERT_KEYS,
    assume: (stated) => ({ norm_topk_prob: true, moe_intermediate_size: ggufExpertSize(stated) }),
  },
};
