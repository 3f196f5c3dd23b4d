// A setting under its key in config.json, which users can search for. A finding's `setting` keeps the patch's path.
import { configKeysOf } from '../../model/families/index.ts';
import { stagesOf, type ModelSpec } from '../../model/spec.ts';

/** As Llama's config has them. A family's `configKeys` come first. */
const USUAL_KEYS: Readonly<Partial<Record<string, string>>> = {
  numLayers: 'num_hidden_layers',
  hiddenSize: 'hidden_size',
  numHeads: 'num_attention_heads',
  numKvHeads: 'num_key_value_heads',
  headDim: 'head_dim',
  intermediateSize: 'intermediate_size',
  maxPositions: 'max_position_embeddings',
  eosTokenIds: 'eos_token_id',
  logitSoftcap: 'final_logit_softcapping',
  'attention.softcap': 'attn_logit_softcapping',
  'attention.window': 'sliding_window',
  'ffn.activation': 'hidden_act',
  'rope.theta': 'rope_theta',
  'rope.scaling': 'rope_scaling',
  'rope.scaling.factor': 'rope_scaling.factor',
};

export function settingName(setting: string, source: ModelSpec): string {
  const norm = /^(?:norms\.)?(\w+)\.epsilon$/.exec(setting)?.[1];
  if (norm) {
    const isRms = stagesOf(source.stages, 'norm')[0]?.settings.kind === 'rms';
    return `${isRms ? 'rms_norm_eps' : 'layer_norm_epsilon'} of ${norm === 'finalNorm' ? 'final_norm' : norm}`;
  }
  // Some keys only switch a setting on or off, so the value that is quoted is the setting's.
  const own = configKeysOf(source)[setting];
  return own ? `${setting} (${own})` : (USUAL_KEYS[setting] ?? setting);
}
