import { settingsOf } from '../../model/graph/read-settings.ts';
import type { RopeSpec } from '../../model/graph/settings.ts';
import { yarnAttentionFactor } from '../../model/rope.ts';
import { GGUF_KEYS, GGUF_ROPE_KEYS, GGUF_VALUE_LENGTH } from '../../model/settings/gguf-keys.ts';
import type { ModelSpec } from '../../model/spec.ts';
import { denseLayers, type DenseLayer } from '../dense-layers.ts';
import type { GgufField, GgufMetadata } from './header.ts';

/** What llama.cpp assumes of Gemma 3 unless told: every sixth layer sees the whole context. */
const GEMMA3_PERIOD = 6;

type Entry = [key: string, type: GgufField[0], value: number | string | null | undefined];

/** The settings that GGUF has keys for. Whether those say everything is checked by reading them back. */
export function ggufSettings(spec: ModelSpec): GgufMetadata {
  const { layers, global, sliding } = denseLayers(spec);
  const { finalNorm, logitSoftcap } = settingsOf(spec);
  const { numHeads, numKvHeads, headDim } = global.attention;
  const isLayerNorm = finalNorm?.kind === 'layer';
  const entries: Entry[] = [
    [GGUF_KEYS.num_hidden_layers, 'u32', spec.layerCount],
    [GGUF_KEYS.max_position_embeddings, 'u32', spec.maxPositions],
    [GGUF_KEYS.hidden_size, 'u32', spec.hiddenSize],
    [GGUF_KEYS.intermediate_size, 'u32', global.ffn.size],
    [GGUF_KEYS.num_attention_heads, 'u32', numHeads],
    [GGUF_KEYS.num_key_value_heads, 'u32', numKvHeads],
    [GGUF_KEYS.head_dim, 'u32', headDim],
    [GGUF_VALUE_LENGTH, 'u32', headDim],
    [isLayerNorm ? GGUF_KEYS.layer_norm_epsilon : GGUF_KEYS.rms_norm_eps, 'f32', finalNorm?.epsilon],
    [GGUF_KEYS.sliding_window, 'u32', sliding?.attention.window],
    [GGUF_KEYS.attn_logit_softcapping, 'f32', global.attention.softcap],
    [GGUF_KEYS.final_logit_softcapping, 'f32', logitSoftcap],
    ...(global.rope ? ropeEntries(global.rope) : []),
    ...(spec.family === 'gemma3' && sliding ? gemma3Entries(layers, sliding.rope) : []),
  ];
  const metadata: GgufMetadata = new Map();
  for (const [key, type, value] of entries) {
    if (value !== null && value !== undefined) metadata.set(`${spec.family}.${key}`, [type, value]);
  }
  return metadata;
}

function ropeEntries({ theta, rotaryDim, scaling }: RopeSpec): Entry[] {
  const entries: Entry[] = [
    [GGUF_KEYS.rope_theta, 'f32', theta],
    [GGUF_ROPE_KEYS.rotaryDim, 'u32', rotaryDim],
  ];
  if (scaling.type !== 'linear' && scaling.type !== 'yarn') return entries;
  entries.push([GGUF_ROPE_KEYS.type, 'string', scaling.type], [GGUF_ROPE_KEYS.factor, 'f32', scaling.factor]);
  if (scaling.type === 'linear') return entries;
  return [
    ...entries,
    [GGUF_ROPE_KEYS.originalMaxPositions, 'u32', scaling.originalMaxPositions],
    [GGUF_ROPE_KEYS.extraAttentionFactor, 'f32', scaling.attentionFactor / yarnAttentionFactor(scaling.factor)],
  ];
}

function gemma3Entries(layers: DenseLayer[], localRope: RopeSpec | null): Entry[] {
  const firstGlobal = layers.findIndex(({ attention }) => attention.window === null);
  const period = firstGlobal < 0 ? Math.max(GEMMA3_PERIOD, layers.length + 1) : firstGlobal + 1;
  return [
    [GGUF_KEYS.rope_local_base_freq, 'f32', localRope?.theta],
    [GGUF_KEYS.sliding_window_pattern, 'u32', period === GEMMA3_PERIOD ? null : period],
  ];
}
