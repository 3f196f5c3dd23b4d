import { attention } from '../blocks/attention.ts';
import { ffn } from '../blocks/ffn.ts';
import type { RopeSpec } from '../graph/settings.ts';
import { readRopeParameters } from '../settings/rope-config.ts';
import type { Settings } from '../settings/settings.ts';
import type { Family } from './family.ts';
import { GEMMA_DEFAULTS, ggufQueryScalar, readGemma } from './gemma2.ts';
import { stack } from './llama-like.ts';

const DEFAULTS = { ...GEMMA_DEFAULTS, vocab_size: 262_208, max_position_embeddings: 131_072 };

function ropeParameters(config: Settings, layerType: string): Settings {
  const byLayerType = config.section('rope_parameters');
  for (const key of byLayerType.keys()) if (!key.endsWith('_attention')) byLayerType.refuse(key);
  return byLayerType.section(layerType);
}

/** The old `rope_theta` and `rope_scaling` are those of the layers that see the whole context. */
function readGlobalRope(config: Settings, headDim: number): RopeSpec {
  const parameters = ropeParameters(config, 'full_attention');
  const theta = parameters.positive('rope_theta', config.positive('rope_theta', 1_000_000));
  return readRopeParameters(
    config.has('rope_scaling') ? config.section('rope_scaling') : parameters,
    config,
    headDim,
    theta,
  );
}

/** The text model, alone or inside the multimodal one. Like Transformers and llama.cpp, it caps no attention scores. */
export const gemma3: Family = {
  name: 'gemma3',
  title: 'Gemma 3',
  modelTypes: ['gemma3_text', 'gemma3'],
  read(stated) {
    const config = stated.withDefaults(DEFAULTS);
    const parts = readGemma(config, config.count('sliding_window_pattern', 6), readGlobalRope);
    const localTheta = config.positive('rope_local_base_freq', 10_000);
    const localRope = readRopeParameters(
      ropeParameters(config, 'sliding_attention'),
      config,
      parts.attention.headDim,
      localTheta,
    );
    const local = { rope: localRope, window: config.positiveOrNull('sliding_window') };
    return stack(parts, (layer) => ({
      mixer: attention({ ...parts.attention, qkNorm: parts.norm, ...(parts.slides[layer] && local) }),
      ffn: ffn(parts.ffn),
      norms: 'both',
    }));
  },
  gguf: {
    assume: (stated) => ({
      query_pre_attn_scalar: ggufQueryScalar(stated, 62),
      // Without a window, llama.cpp makes every layer a global one.
      sliding_window_pattern: stated.raw('sliding_window_pattern') ?? (stated.positiveOrNull('sliding_window') ? 6 : 1),
    }),
  },
};
