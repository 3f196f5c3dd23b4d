import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import { yarnAttentionFactor } from '../rope.ts';
import { GGUF_ROPE_KEYS, GGUF_YARN_STRENGTH } from '../settings/gguf-keys.ts';
import { readRope, ropeSection } from '../settings/rope-config.ts';
import type { Family, GgufDialect } from './family.ts';
import { readLlamaLike, stack } from './llama-like.ts';
import { llama, MISTRAL_DEFAULTS } from './llama.ts';

const DEFAULTS = {
  ...MISTRAL_DEFAULTS,
  vocab_size: 131_072,
  num_hidden_layers: 34,
  head_dim: 128,
  max_position_embeddings: 262_144,
  rms_norm_eps: 1e-5,
  sliding_window: null,
  rope_parameters: {
    rope_type: 'yarn',
    rope_theta: 1_000_000,
    factor: 16,
    original_max_position_embeddings: 16_384,
    mscale: 1,
    mscale_all_dim: 1,
    llama_4_scaling_beta: 0.1,
  },
};

const TEMPERATURE = 'attention.temperature_scale';

/** Either text model. llama.cpp has no window, and takes `mscale` to be 1. */
const GGUF: GgufDialect = {
  otherKeys: [TEMPERATURE, GGUF_YARN_STRENGTH],
  assume(stated, { keys }) {
    const scaling = stated.section('rope_scaling');
    const factor = scaling.positive('factor', 1);
    return {
      model_type: 'ministral3',
      sliding_window: null,
      rope_scaling: {
        ...(stated.raw('rope_scaling') as object | undefined),
        attention_factor:
          scaling.positive('attention_factor', 1) / yarnAttentionFactor(factor, keys.number(GGUF_YARN_STRENGTH, 0)),
        beta_fast: keys.positiveOrNull('rope.scaling.yarn_beta_fast'),
        beta_slow: keys.positiveOrNull('rope.scaling.yarn_beta_slow'),
        llama_4_scaling_beta: keys.number(TEMPERATURE, 0),
        original_max_position_embeddings:
          keys.positiveOrNull(GGUF_ROPE_KEYS.originalMaxPositions) ?? stated.raw('max_position_embeddings'),
      },
    };
  },
};

/** Ministral 3 scales its queries up past the original context. In Mistral Small 3, the text model is a plain Mistral. */
export const mistral3: Family = {
  name: 'mistral3',
  title: 'Mistral 3',
  modelTypes: ['ministral3', 'mistral3'],
  read(stated) {
    const isPlain = stated.choice('model_type', { mistral: true, ministral3: false }, 'mistral');
    if (isPlain) return llama.read(stated.withDefaults({ model_type: 'mistral' }));
    const config = stated.withDefaults(DEFAULTS);
    config.refuse('layer_types');
    const parts = readLlamaLike(config);
    const parameters = ropeSection(config);
    const beta = parameters.number('llama_4_scaling_beta', 0);
    const warming = beta > 0 && {
      temperature: { beta, period: parameters.positive('original_max_position_embeddings') },
    };
    const mixer = attention({
      ...parts.attention,
      rope: { ...readRope(config, parts.attention.headDim), ...warming },
      window: config.positiveOrNull('sliding_window'),
      ggufPairsRows: true,
    });
    return stack(parts, () => ({ mixer, ffn: ffn(parts.ffn) }));
  },
  gguf: GGUF,
};
