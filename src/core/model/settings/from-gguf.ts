import { FaultlineError } from '../../errors.ts';
import type { GgufArtifact } from '../../formats/artifact.ts';
import { decodeValues } from '../../formats/dtypes.ts';
import { formatShape, valueCount } from '../../formats/shape.ts';
import { requireTurnable } from '../blocks/attention.ts';
import { familyNamed } from '../families/index.ts';
import { buildModel, type Blueprint } from '../graph/decoder.ts';
import type { RopeSpec } from '../graph/settings.ts';
import { yarnAttentionFactor } from '../rope.ts';
import type { StageSpec } from '../spec.ts';
import { Settings } from './settings.ts';

/** The GGUF key of each config.json key. In a file, the architecture comes first: `llama.block_count`. */
export const GGUF_KEYS = {
  vocab_size: 'vocab_size',
  num_hidden_layers: 'block_count',
  max_position_embeddings: 'context_length',
  hidden_size: 'embedding_length',
  intermediate_size: 'feed_forward_length',
  num_attention_heads: 'attention.head_count',
  num_key_value_heads: 'attention.head_count_kv',
  head_dim: 'attention.key_length',
  rms_norm_eps: 'attention.layer_norm_rms_epsilon',
  layer_norm_epsilon: 'attention.layer_norm_epsilon',
  sliding_window: 'attention.sliding_window',
  sliding_window_pattern: 'attention.sliding_window_pattern',
  attn_logit_softcapping: 'attn_logit_softcapping',
  final_logit_softcapping: 'final_logit_softcapping',
  rope_theta: 'rope.freq_base',
  rope_local_base_freq: 'rope.freq_base_swa',
} as const;

export const GGUF_ROPE_KEYS = {
  rotaryDim: 'rope.dimension_count',
  type: 'rope.scaling.type',
  factor: 'rope.scaling.factor',
  oldLinearFactor: 'rope.scale_linear',
  originalMaxPositions: 'rope.scaling.original_context_length',
  extraAttentionFactor: 'rope.scaling.attn_factor',
} as const;

/** llama3 scaling is stored as this tensor of divisors, one a pair. */
export const GGUF_ROPE_DIVISORS = 'rope_freqs.weight';

/** They change nothing that llama.cpp computes in these families: YaRN keeps its usual form, whatever the file says. */
const IGNORED_KEYS = [
  'tensor_data_layout',
  ...['finetuned', 'yarn_beta_fast', 'yarn_beta_slow', 'yarn_attn_factor', 'yarn_ext_factor'].map(
    (key) => `rope.scaling.${key}`,
  ),
  // Ollama writes it beside attention.key_length.
  'attention.head_dim',
];
const KNOWN_KEYS = new Set<string>([...Object.values(GGUF_KEYS), ...Object.values(GGUF_ROPE_KEYS), ...IGNORED_KEYS]);
const REQUIRED = [
  'num_hidden_layers',
  'max_position_embeddings',
  'hidden_size',
  'intermediate_size',
  'num_attention_heads',
];

/** The model that llama.cpp would make of the file: a lost key gets llama.cpp's default, not Transformers'. */
export async function readGgufSettings(artifact: GgufArtifact): Promise<Blueprint> {
  const all = new Settings(artifact.name, Object.fromEntries(artifact.metadata));
  all.refuse('general.type', 'model');
  const family = familyNamed(all.text('general.architecture', 'unnamed'));
  const prefix = `${family.name}.`;
  const own = [...artifact.metadata].filter(([key]) => key.startsWith(prefix));
  const keys = new Settings(
    artifact.name,
    Object.fromEntries(own.map(([key, value]) => [key.slice(prefix.length), value])),
    (key) => prefix + key,
  );

  // A list gives each layer a value of its own.
  const list = keys.keys().find((key) => Array.isArray(keys.raw(key)) && key !== GGUF_KEYS.sliding_window_pattern);
  if (list) throw keys.unsupported(list);
  const stated = translate(keys, prefix, artifact);
  const decoder = family.read(stated.withDefaults(family.ggufAssumptions?.(stated) ?? {}));
  const headDim = stated.count('head_dim');
  refuseUnknown(keys, headDim);
  const tiedHead = !artifact.tensors.has('output.weight');
  const eosTokenIds = ['eos', 'eot', 'eom'].flatMap((kind) => all.tokenIds(`tokenizer.ggml.${kind}_token_id`));
  const { spec, layout } = buildModel(family.name, { ...decoder, tiedHead, eosTokenIds });

  const rotaryDim = keys.count(GGUF_ROPE_KEYS.rotaryDim, headDim);
  const divisors = await readDivisors(artifact, rotaryDim);
  const stages = spec.stages.map((stage): StageSpec => {
    if (stage.operation !== 'rope') return stage;
    const settings = withDivisors({ ...stage.settings, rotaryDim }, divisors, keys);
    requireTurnable(settings, headDim);
    return { ...stage, settings };
  });
  return { spec: { ...spec, stages }, layout };
}

/** The file's settings under config.json's keys. */
function translate(keys: Settings, prefix: string, { tensors, metadata }: GgufArtifact): Settings {
  const names: Record<string, string> = { ...GGUF_KEYS, layer_types: GGUF_KEYS.sliding_window_pattern };
  const values = Object.fromEntries(
    Object.entries(GGUF_KEYS)
      .filter(([, key]) => keys.has(key))
      .map(([name, key]) => [name, keys.raw(key)]),
  );
  if (Array.isArray(values.sliding_window_pattern)) {
    const slides = keys.positiveOrNull(GGUF_KEYS.sliding_window) !== null;
    values.layer_types = values.sliding_window_pattern.map(
      (flag) => `${slides && flag ? 'sliding' : 'full'}_attention`,
    );
    delete values.sliding_window_pattern;
  }
  const stated = new Settings(keys.file, values, (name) => prefix + (names[name] ?? name));
  for (const name of REQUIRED) stated.count(name, undefined, null);
  if (!stated.has('layer_norm_epsilon')) stated.number('rms_norm_eps');
  const heads = stated.count('num_attention_heads');
  const pieces = metadata.get('tokenizer.ggml.tokens');
  return stated.withDefaults({
    vocab_size: Array.isArray(pieces) ? pieces.length : tensors.get('token_embd.weight')?.shape[0],
    num_key_value_heads: heads,
    head_dim: Math.floor(stated.count('hidden_size') / heads),
    rope_theta: 10_000,
    rope_scaling: translateScaling(keys),
  });
}

function translateScaling(keys: Settings): Record<string, unknown> | null {
  const rope = GGUF_ROPE_KEYS;
  const type = keys.choice(rope.type, { none: 'none', linear: 'linear', yarn: 'yarn' }, 'linear');
  const factor = keys.positiveOrNull(rope.factor) ?? keys.positiveOrNull(rope.oldLinearFactor) ?? 1;
  if (type !== 'yarn') {
    keys.refuse(rope.extraAttentionFactor, 1);
    return type === 'none' || factor === 1 ? null : { rope_type: type, factor };
  }
  return {
    rope_type: type,
    factor,
    original_max_position_embeddings: keys.positiveOrNull(rope.originalMaxPositions),
    attention_factor: yarnAttentionFactor(factor) * keys.positive(rope.extraAttentionFactor, 1),
  };
}

/** A key that we do not know may change the computation, unless it is switched off. */
function refuseUnknown(keys: Settings, headDim: number): void {
  const harmless = new Map<string, unknown[]>([
    ['attention.value_length', [headDim]],
    ['attention.causal', [true]],
  ]);
  for (const key of keys.keys()) if (!KNOWN_KEYS.has(key)) keys.refuse(key, ...(harmless.get(key) ?? [0, false]));
}

async function readDivisors({ tensors, name }: GgufArtifact, rotaryDim: number): Promise<number[] | null> {
  const tensor = tensors.get(GGUF_ROPE_DIVISORS);
  if (!tensor) return null;
  const count = rotaryDim / 2;
  const fits = valueCount(tensor.shape) === count;
  const divisors = fits
    ? Array.from(decodeValues(tensor.dtype, await tensor.bytes.read(0, tensor.bytes.size), count))
    : [];
  if (fits && divisors.every((divisor) => divisor > 0)) return divisors;
  const problem = `${GGUF_ROPE_DIVISORS} ${formatShape(tensor.shape)} in ${name} must hold ${count} numbers above zero`;
  throw new FaultlineError('invalid-setting', `${problem}. Convert the model again.`, { file: name });
}

function withDivisors(rope: RopeSpec, divisors: number[] | null, keys: Settings): RopeSpec {
  if (!divisors) return rope;
  if (rope.scaling.type === 'yarn') throw keys.unsupported(GGUF_ROPE_KEYS.type);
  const factor = rope.scaling.type === 'linear' ? rope.scaling.factor : 1;
  return { ...rope, scaling: { type: 'divisors', divisors: divisors.map((divisor) => divisor * factor) } };
}
