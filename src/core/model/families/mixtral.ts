import { attention } from '../blocks/attention.ts';
import { EXPERT_KEYS, experts, stackedExperts } from '../blocks/experts.ts';
import type { Family } from './family.ts';
import { expertCount, readLlamaLike, stack } from './llama-like.ts';
import { MISTRAL_DEFAULTS } from './llama.ts';

const DEFAULTS = {
  ...MISTRAL_DEFAULTS,
  sliding_window: null,
  rms_norm_eps: 1e-5,
  rope_theta: 1_000_000,
  num_experts: 8,
  num_experts_per_tok: 2,
};

export const mixtral: Family = {
  name: 'mixtral',
  title: 'Mixtral',
  modelTypes: ['mixtral'],
  configKeys: { 'router.topK': 'num_experts_per_tok' },
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    const parts = readLlamaLike(config);
    const { size, activation } = parts.ffn;
    const router = { topK: config.count('num_experts_per_tok'), normalize: true };
    const decoder = stack(parts, () => ({
      mixer: attention({ ...parts.attention, window: config.positiveOrNull('sliding_window'), ggufPairsRows: true }),
      ffn: experts({ count: expertCount(config, 'num_experts'), size, activation, router }),
    }));
    const hf = {
      router: ['block_sparse_moe.gate', 'mlp.gate'],
      'experts.*.gate_proj': ['block_sparse_moe.experts.*.w1', stackedExperts('mlp.experts', 'gate', size)],
      'experts.*.up_proj': ['block_sparse_moe.experts.*.w3', stackedExperts('mlp.experts', 'up', size)],
      'experts.*.down_proj': ['block_sparse_moe.experts.*.w2', stackedExperts('mlp.experts', 'down', size)],
    };
    return { ...decoder, checkpoint: { hf } };
  },
  // To llama.cpp it is a Llama with experts, and so has no window.
  gguf: {
    within: { architecture: 'llama', key: EXPERT_KEYS.num_experts },
    keys: EXPERT_KEYS,
    assume: () => ({ sliding_window: null }),
  },
};
