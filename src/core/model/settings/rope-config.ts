import { NATURAL_POSITIONS, type RopeScaling, type RopeSpec } from '../graph/settings.ts';
import { yarnAttentionFactor } from '../rope.ts';
import type { Settings } from './settings.ts';

export function plainRope(theta: number, rotaryDim: number, scaling: RopeScaling = { type: 'none' }): RopeSpec {
  return { theta, pairing: 'half', rotaryDim, scaling, positions: NATURAL_POSITIONS };
}

/** Transformers 5 keeps RoPE's settings in `rope_parameters`. Before that, `rope_theta` stood beside `rope_scaling`. */
export function ropeSection(config: Settings): Settings {
  const parameters = config.section(
    config.section('rope_scaling').keys().length > 0 ? 'rope_scaling' : 'rope_parameters',
  );
  for (const layerType of ['full_attention', 'sliding_attention']) parameters.refuse(layerType);
  return parameters;
}

/** In a family that turns whole heads. */
export function readRope(config: Settings, headDim: number): RopeSpec {
  return readRopeParameters(ropeSection(config), config, headDim, config.positive('rope_theta', 10_000));
}

/** In one that follows `partial_rotary_factor`. Text has one position, so any sections for images change nothing. */
export function readPartialRope(config: Settings, headDim: number, scalings = SCALINGS): RopeSpec {
  const parameters = ropeSection(config);
  const share = parameters.positive('partial_rotary_factor', config.positive('partial_rotary_factor', 1));
  const theta = parameters.positive('rope_theta', config.positive('rope_theta', 10_000));
  const rotaryDim = Math.floor(headDim * share);
  return plainRope(theta, rotaryDim, scalingIn(parameters, scalings)(parameters, config, rotaryDim));
}

export function readRopeParameters(parameters: Settings, config: Settings, headDim: number, theta: number): RopeSpec {
  for (const settings of [config, parameters]) settings.refuse('partial_rotary_factor', 1);
  parameters.refuse('mrope_section');
  const scaling = scalingIn(parameters, SCALINGS)(parameters, config, headDim);
  return plainRope(parameters.positive('rope_theta', theta), headDim, scaling);
}

type ScalingReader = (parameters: Settings, config: Settings, rotaryDim: number) => RopeScaling;

function scalingIn(parameters: Settings, scalings: Record<string, ScalingReader>): ScalingReader {
  return parameters.choice(parameters.has('rope_type') ? 'rope_type' : 'type', scalings, 'default');
}

export const SCALINGS: Record<string, ScalingReader> = {
  default: () => ({ type: 'none' }),
  linear: (parameters) => ({ type: 'linear', factor: parameters.positive('factor') }),
  llama3: (parameters, config) => ({
    type: 'llama3',
    factor: parameters.positive('factor'),
    lowFreqFactor: parameters.positive('low_freq_factor'),
    highFreqFactor: parameters.positive('high_freq_factor'),
    originalMaxPositions: originalMaxPositions(parameters, config),
  }),
  longrope(parameters, config, rotaryDim) {
    const original = originalMaxPositions(parameters, config);
    const factor = parameters.positive('factor', config.positive('max_position_embeddings') / original);
    const usual = factor <= 1 ? 1 : Math.sqrt(1 + Math.log(factor) / Math.log(original));
    const [short, long] = ['short_factor', 'long_factor'].map((key) => parameters.positives(key, rotaryDim / 2));
    const attentionFactor = parameters.positive('attention_factor', usual);
    return { type: 'longrope', short, long, originalMaxPositions: original, attentionFactor };
  },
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
