import { attention } from '../blocks/attention.ts';
import { EXPERT_KEYS, experts } from '../blocks/experts.ts';
import type { Checkpoint, FusedPart, Place } from '../weights/layout.ts';
import { joinMxfp4Pairs } from '../weights/mxfp4-pairs.ts';
import type { Family } from './family.ts';
import { attentionBias, expertCount, readLlamaLike, slidingLayers, stack } from './llama-like.ts';

const DEFAULTS = {
  vocab_size: 201_088,
  hidden_size: 2880,
  intermediate_size: 2880,
  num_hidden_layers: 36,
  num_attention_heads: 64,
  num_key_value_heads: 8,
  head_dim: 64,
  max_position_embeddings: 131_072,
  sliding_window: 128,
  rms_norm_eps: 1e-5,
  attention_bias: true,
  num_experts: 128,
  num_experts_per_tok: 4,
  rope_theta: 150_000,
  rope_parameters: { rope_type: 'yarn', factor: 32, truncate: false, original_max_position_embeddings: 4096 },
};

/** Transformers clamps at this, whatever `swiglu_limit` says. */
const LIMIT = 7;

/** The experts are stacked, with the gate's outputs and the up projection's in turn: as [in, out], or in MXFP4. */
function checkpointOf(size: number): Checkpoint {
  const stacked = (module: string, part?: FusedPart): Place[] => {
    const place = { name: `mlp.experts.${module}`, isStacked: true, part };
    return [
      { ...place, endings: { weight: '', bias: '_bias' }, isTransposed: true },
      { ...place, endings: { weight: '_blocks', bias: '_bias' } },
    ];
  };
  const everyOther = (first: number): FusedPart => ({ total: 2 * size, first, run: 1, period: 2 });
  return {
    sanitize: joinMxfp4Pairs,
    hf: {
      router: 'mlp.router',
      'experts.*.gate_proj': stacked('gate_up_proj', everyOther(0)),
      'experts.*.up_proj': stacked('gate_up_proj', everyOther(1)),
      'experts.*.down_proj': stacked('down_proj'),
    },
    gguf: { ffn_norm: 'post_attention_norm' },
  };
}

export const gptOss: Family = {
  name: 'gpt-oss',
  title: 'gpt-oss',
  modelTypes: ['gpt_oss'],
  configKeys: { 'router.topK': 'num_experts_per_tok', 'ffn.limit': 'swiglu_limit' },
  quantMethod: 'mxfp4',
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    config.refuse('swiglu_limit', LIMIT);
    const parts = readLlamaLike(config);
    const { size } = parts.ffn;
    const slides = slidingLayers(config, parts.layerCount, (layer) => layer % 2 === 0);
    const window = config.positiveOrNull('sliding_window');
    const ffn = experts({
      count: expertCount(config, 'num_experts'),
      size,
      activation: 'quick_gelu',
      limit: LIMIT,
      upOffset: 1,
      isBiased: true,
      // A softmax over the chosen logits is the same as that over all, normalized again.
      router: { topK: config.count('num_experts_per_tok'), normalize: true },
    });
    const decoder = stack(parts, (layer) => ({
      mixer: attention({
        ...parts.attention,
        window: slides[layer] ? window : null,
        biased: attentionBias(config),
        hasSinks: true,
      }),
      ffn,
    }));
    return { ...decoder, checkpoint: checkpointOf(size) };
  },
  gguf: {
    keys: EXPERT_KEYS,
    assume(stated) {
      stated.refuse('sliding_window_pattern', 2);
      stated.refuse('rope_local_base_freq', stated.raw('rope_theta'));
      return {
        intermediate_size: stated.count('moe_intermediate_size'),
        sliding_window: stated.number('sliding_window'),
      };
    },
  },
};
