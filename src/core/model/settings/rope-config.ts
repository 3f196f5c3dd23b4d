import { yarnAttentionFactor } from '../rope.ts';
import { NATURAL_POSITIONS, type RopeScaling, type RopeSpec } from '../graph/settings.ts';
import type { Settings } from './settings.ts';

export function plainRope(theta: number, rotaryDim: number, scaling: RopeScaling = { type: 'none' }): RopeSpec {
  return { theta, pairing: 'half', rotaryDim, scaling, positions: NATURAL_POSITIONS };
}

/** Transformers 5 keeps RoPE's settings in `rope_parameters`. Before that, `rope_theta` stood beside `rope_scaling`. */
export function readRope(config: Settings, headDim: number): RopeSpec {
  const parameters = config.section(
    config.section('rope_scaling').keys().length > 0 ? 'rope_scaling' : 'rope_parameters',
  );
  for (const layerType of ['full_attention', 'sliding_attention']) parameters.refuse(layerType);
  return readRopeParameters(parameters, config, headDim, config.positive('rope_theta', 10_000));
}

export function readRopeParameters(parameters: Settings, config: Settings, headDim: number, theta: number): RopeSpec {
  for (const settings of [config, parameters]) settings.refuse('partial_rotary_factor', 1);
  parameters.refuse('mrope_section');
  const readScaling = parameters.choice(parameters.has('rope_type') ? 'rope_type' : 'type', SCALINGS, 'default');
  return plainRope(parameters.positive('rope_theta', theta), headDim, readScaling(parameters, config));
}

const SCALINGS: Record<string, (parameters: Settings, config: Settings) => RopeScaling> = {
  default: () => ({ type: 'none' }),
  linear: (parameters) => ({ type: 'linear', factor: parameters.positive('factor') }),
  llama3: (parameters, config) => ({
    type: 'llama3',
    factor: parameters.positive('factor'),
    lowFreqFactor: parameters.positive('low_freq_factor'),
    highFreqFactor: parameters.positive('high_freq_factor'),
    originalMaxPositions: originalMaxPositions(parameters, config),
  }),
  yarn(parameters, config) {
    const original = originalMaxPositions(parameters, config);
    const factor = parameters.positive('factor', config.positive('max_position_embeddings') / original);
    const [strength, baseStrength] = [parameters.number('mscale', 0), parameters.number('mscale_all_dim', 0)];
    const usual =
      strength && baseStrength
        ? yarnAttentionFactor(factor, strength) / yarnAttentionFactor(factor, baseStrength)
        : yarnAttentionFactor(factor);
    return {
      type: 'yarn',
      factor,
      betaFast: parameters.positiveOrNull('beta_fast') ?? 32,
      betaSlow: parameters.positiveOrNull('beta_slow') ?? 1,
      originalMaxPositions: original,
      attentionFactor: parameters.positive('attention_factor', usual),
      truncate: parameters.flag('truncate', true),
    };
  },
};

function originalMaxPositions(parameters: Settings, config: Settings): number {
  const key = 'original_max_position_embeddings';
  return config.positive(key, parameters.positive(key, config.positive('max_position_embeddings')));
}
