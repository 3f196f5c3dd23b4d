import { experts } from '../blocks/experts.ts';
import { ffn } from '../blocks/ffn.ts';
import { latentAttention } from '../blocks/latent-attention.ts';
import type { Block } from '../graph/builder.ts';
import type { NormSpec } from '../graph/settings.ts';
import { yarnAttentionFactor } from '../rope.ts';
import { readRope, ropeSection } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family } from './family.ts';
import { expertCount, readLlamaLike, stack } from './llama-like.ts';

const DEFAULTS = {
  vocab_size: 129_280,
  hidden_size: 7168,
  intermediate_size: 18_432,
  moe_intermediate_size: 2048,
  num_hidden_layers: 61,
  num_attention_heads: 128,
  max_position_embeddings: 4096,
  eos_token_id: 1,
  n_shared_experts: 1,
  n_routed_experts: 256,
  num_experts_per_tok: 8,
  n_group: 8,
  topk_group: 4,
  routed_scaling_factor: 2.5,
  first_k_dense_replace: 3,
  q_lora_rank: 1536,
  kv_lora_rank: 512,
  qk_rope_head_dim: 64,
  qk_nope_head_dim: 128,
  v_head_dim: 128,
};

/** Transformers gives the latents' norms this epsilon, whatever the other norms have. */
const LATENT_NORM: NormSpec = { kind: 'rms', epsilon: 1e-6, weightOffset: 0 };

function readAttention(config: Settings): Block {
  const [plainDim, rotaryDim] = [config.count('qk_nope_head_dim'), config.count('qk_rope_head_dim')];
  const rope = readRope(config, rotaryDim);
  // Part of YaRN's amplitude goes into the scores, so that it reaches the plain values too.
  const stretch = 'factor' in rope.scaling ? rope.scaling.factor : 1;
  const amplitude = yarnAttentionFactor(stretch, ropeSection(config).number('mscale_all_dim', 0));
  return latentAttention({
    numHeads: config.count('num_attention_heads'),
    queryRank: config.has('q_lora_rank') ? config.count('q_lora_rank') : null,
    kvRank: config.count('kv_lora_rank'),
    plainDim,
    valueDim: config.count('v_head_dim'),
    rope: { ...rope, pairing: config.flag('rope_interleave', true) ? 'adjacent' : 'half' },
    scale: amplitude ** 2 / Math.sqrt(plainDim + rotaryDim),
    norm: LATENT_NORM,
    isBiased: config.flag('attention_bias', false),
  });
}

export const deepseekV3: Family = {
  name: 'deepseek2',
  title: 'DeepSeek V3',
  modelTypes: ['deepseek_v3'],
  configKeys: {
    'router.topK': 'num_experts_per_tok',
    'router.normalize': 'norm_topk_prob',
    'router.scale': 'routed_scaling_factor',
    'router.scoring': 'scoring_func',
    'router.groups': 'n_group',
    'router.topGroups': 'topk_group',
    'rope.pairing': 'rope_interleave',
  },
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    config.refuse('topk_method', 'noaux_tc');
    config.refuse('moe_layer_freq', 1);
    const parts = readLlamaLike(config);
    const size = config.count('moe_intermediate_size');
    const sparse = experts({
      count: expertCount(config, 'n_routed_experts'),
      size,
      activation: parts.ffn.activation,
      hasSelectionBias: true,
      shared: { size: size * config.count('n_shared_experts') },
      router: {
        scoring: config.choice('scoring_func', { sigmoid: 'sigmoid', softmax: 'softmax' } as const, 'sigmoid'),
        topK: config.count('num_experts_per_tok'),
        groups: config.count('n_group'),
        topGroups: config.count('topk_group'),
        normalize: config.flag('norm_topk_prob', true),
        scale: config.positive('routed_scaling_factor'),
      },
    });
    const mixer = readAttention(config);
    const denseLayers = config.number('first_k_dense_replace');
    const decoder = stack(parts, (layer) => ({ mixer, ffn: layer < denseLayers ? ffn(parts.ffn) : sparse }));
    return { ...decoder, checkpoint: { spareLayers: config.number('num_nextn_predict_layers', 0) } };
  },
};
