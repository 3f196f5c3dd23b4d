import { EXPERT_KEYS, experts, ROUTER_KEYS } from '../blocks/experts.ts';
import { ffn } from '../blocks/ffn.ts';
import { LATENT_KEYS, latentAttention } from '../blocks/latent-attention.ts';
import type { Block } from '../graph/builder.ts';
import { yarnAttentionFactor } from '../rope.ts';
import { GGUF_ROPE_KEYS, GGUF_SPARE_LAYER_KEYS, GGUF_VALUE_LENGTH, GGUF_YARN_STRENGTH } from '../settings/gguf-keys.ts';
import { readRope, ropeSection } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family, GgufDialect } from './family.ts';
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

/** What Transformers has fixed, under keys of our own, since it varies in GGUF files. */
const FIXED = { latent_norm_eps: 1e-6, has_selection_bias: true };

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
    norm: { kind: 'rms', epsilon: config.number('latent_norm_eps'), weightOffset: 0 },
    isBiased: config.flag('attention_bias', false),
  });
}

/** By the number that GGUF has for each. */
const GGUF_SCORINGS = new Map([
  [1, 'softmax'],
  [2, 'sigmoid'],
]);

/** Without the key, llama.cpp takes a file for DeepSeek V2, unless it has the sizes of GLM 4.7 Lite. */
function ggufScoring(stated: Settings): string {
  const isGlm = [47, 48].includes(stated.count('num_hidden_layers')) && stated.raw('vocab_size') === 154_880;
  const scoring = GGUF_SCORINGS.get(stated.positiveOrNull('scoring_func') ?? (isGlm ? 2 : 1));
  if (!scoring) throw stated.unsupported('scoring_func');
  return scoring;
}

/** The file has a tenth of `mscale_all_dim`, and llama.cpp takes `mscale` to be the same. Without it, it scales twice. */
function ggufScaling(stated: Settings, keys: Settings): object | null {
  if (!stated.has('rope_scaling')) return null;
  if (stated.section('rope_scaling').raw('rope_type') !== 'yarn') throw keys.unsupported(GGUF_ROPE_KEYS.type);
  keys.refuse(GGUF_ROPE_KEYS.extraAttentionFactor, 1);
  const strength = 10 * keys.number(GGUF_YARN_STRENGTH, 0);
  const scaling = stated.raw('rope_scaling') as object;
  return strength > 0
    ? { ...scaling, attention_factor: 1, mscale_all_dim: strength }
    : { ...scaling, mscale_all_dim: 1 };
}

const GGUF: GgufDialect = {
  keys: {
    ...LATENT_KEYS,
    ...EXPERT_KEYS,
    ...ROUTER_KEYS,
    ...GGUF_SPARE_LAYER_KEYS,
    n_shared_experts: 'expert_shared_count',
    first_k_dense_replace: 'leading_dense_block_count',
  },
  otherKeys: [GGUF_VALUE_LENGTH, GGUF_YARN_STRENGTH],
  assume(stated, { keys }) {
    if (stated.raw('n_shared_experts') === 0) throw stated.unsupported('n_shared_experts');
    // Early files give a head's sizes under the usual keys. In later ones, those have the latent's.
    const headDim = stated.positiveOrNull('qk_head_dim') ?? stated.count('head_dim');
    const scoring = ggufScoring(stated);
    const groups = stated.positiveOrNull('n_group') ?? 1;
    return {
      qk_nope_head_dim: headDim - stated.count('qk_rope_head_dim'),
      v_head_dim: stated.positiveOrNull('v_head_dim') ?? keys.count(GGUF_VALUE_LENGTH),
      q_lora_rank: stated.positiveOrNull('q_lora_rank'),
      latent_norm_eps: stated.raw('rms_norm_eps'),
      rope_scaling: ggufScaling(stated, keys),
      first_k_dense_replace: stated.number('first_k_dense_replace', 0),
      n_routed_experts: stated.count('num_experts'),
      scoring_func: scoring,
      // DeepSeek V2 has none. One that is there applies all the same.
      has_selection_bias: scoring === 'sigmoid',
      n_group: groups,
      topk_group: groups > 1 ? stated.raw('topk_group') : 1,
      norm_topk_prob: stated.flag('norm_topk_prob', false),
      routed_scaling_factor: stated.positiveOrNull('routed_scaling_factor') ?? 1,
    };
  },
};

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
    const config = stated.withDefaults({ ...DEFAULTS, ...FIXED });
    config.refuse('topk_method', 'noaux_tc');
    config.refuse('moe_layer_freq', 1);
    const parts = readLlamaLike(config);
    const size = config.count('moe_intermediate_size');
    const sparse = experts({
      count: expertCount(config, 'n_routed_experts'),
      size,
      activation: parts.ffn.activation,
      hasSelectionBias: config.flag('has_selection_bias', true),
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
  gguf: GGUF,
};
