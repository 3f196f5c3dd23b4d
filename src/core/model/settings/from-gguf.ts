import type { GgufArtifact } from '../../formats/artifact.ts';
import type { GgufDialect } from '../families/family.ts';
import { familyOfGguf } from '../families/index.ts';
import { buildModel, type Blueprint } from '../graph/decoder.ts';
import { stagesOf, type ModelSpec, type StageSpec } from '../spec.ts';
import { GGUF_IGNORED_KEYS, GGUF_KEYS, GGUF_ROPE_KEYS, GGUF_VALUE_LENGTH } from './gguf-keys.ts';
import { ropeTensorsOf, translateScaling, withGgufRope } from './gguf-rope.ts';
import { Settings } from './settings.ts';

const REQUIRED = ['num_hidden_layers', 'max_position_embeddings', 'hidden_size', 'num_attention_heads'];

/** The keys that may give each layer a size of its own, and that size in a layer's stages. It is 0 with no such part. */
const LAYER_SIZES = new Map<string, (stages: StageSpec[]) => number>([
  [GGUF_KEYS.num_attention_heads, (stages) => stagesOf(stages, 'attention')[0]?.settings.numHeads ?? 0],
  [GGUF_KEYS.num_key_value_heads, (stages) => stagesOf(stages, 'attention')[0]?.settings.numKvHeads ?? 0],
  [GGUF_KEYS.intermediate_size, (stages) => stages.find(({ role }) => role === 'up_proj')?.width ?? 0],
]);

/** The model that llama.cpp would make of the file: a lost key gets llama.cpp's default, not Transformers'. */
export async function readGgufSettings(artifact: GgufArtifact): Promise<Blueprint> {
  const all = new Settings(artifact.name, Object.fromEntries(artifact.metadata));
  all.refuse('general.type', 'model');
  const architecture = all.text('general.architecture', 'unnamed');
  const prefix = `${architecture}.`;
  const own = [...artifact.metadata].filter(([key]) => key.startsWith(prefix));
  const keys = new Settings(
    artifact.name,
    Object.fromEntries(own.map(([key, value]) => [key.slice(prefix.length), value])),
    (key) => prefix + key,
  );
  const family = familyOfGguf(architecture, keys);
  const dialect = family.gguf ?? {};

  refuseLists(keys, dialect);
  const stated = translate(keys, prefix, artifact, dialect);
  const headDim = stated.count('head_dim');
  refuseUnknown(keys, dialect, headDim);
  const config = stated.with(dialect.assume?.(stated, { keys, tensors: artifact.tensors }) ?? {});
  config.count('intermediate_size', undefined, null);
  const decoder = family.read(config);

  const checkpoint = {
    ...decoder.checkpoint,
    spareLayers: stated.number('num_nextn_predict_layers', 0),
    spareTensors: [...ropeTensorsOf(artifact), ...(decoder.checkpoint?.spareTensors ?? [])],
  };
  const tiedHead = !artifact.tensors.has('output.weight');
  const eosTokenIds = ['eos', 'eot', 'eom'].flatMap((kind) => all.tokenIds(`tokenizer.ggml.${kind}_token_id`));
  const { spec, layout } = buildModel(family.name, { ...decoder, checkpoint, tiedHead, eosTokenIds });
  refuseOtherSizes(keys, spec);
  return { spec: await withGgufRope(spec, keys, artifact, headDim), layout };
}

/** The file's settings under config.json's keys. */
function translate(keys: Settings, prefix: string, artifact: GgufArtifact, dialect: GgufDialect): Settings {
  const common = Object.entries(GGUF_KEYS).filter(([, key]) => keys.has(key));
  // A family's own keys are listed even where they are absent, which keeps Transformers' defaults out.
  const values = Object.fromEntries(
    [...common, ...Object.entries(dialect.keys ?? {})].map(([name, key]) => [name, usualValue(keys, key)]),
  );
  if (Array.isArray(values.sliding_window_pattern)) {
    const slides = keys.positiveOrNull(GGUF_KEYS.sliding_window) !== null;
    values.layer_types = values.sliding_window_pattern.map(
      (flag) => `${slides && flag ? 'sliding' : 'full'}_attention`,
    );
    delete values.sliding_window_pattern;
  }
  const names: Record<string, string> = {
    ...GGUF_KEYS,
    layer_types: GGUF_KEYS.sliding_window_pattern,
    rope_scaling: GGUF_ROPE_KEYS.type,
    ...dialect.keys,
  };
  const stated = new Settings(keys.file, values, (name) => prefix + (names[name] ?? name));
  for (const name of REQUIRED) stated.count(name, undefined, null);
  if (!stated.has('layer_norm_epsilon')) stated.number('rms_norm_eps');
  const heads = stated.count('num_attention_heads');
  const pieces = artifact.metadata.get('tokenizer.ggml.tokens');
  const blocks = stated.count('num_hidden_layers', undefined, 'layerCount');
  return stated.with({ num_hidden_layers: blocks - stated.number('num_nextn_predict_layers', 0) }).withDefaults({
    vocab_size: Array.isArray(pieces) ? pieces.length : artifact.tensors.get('token_embd.weight')?.shape[0],
    num_key_value_heads: heads,
    head_dim: Math.floor(stated.count('hidden_size') / heads),
    rope_theta: 10_000,
    rope_scaling: translateScaling(keys, artifact),
    rope_parameters: null,
  });
}

/** Of a size that is given for each layer, the first. */
function usualValue(keys: Settings, key: string): unknown {
  const value = keys.raw(key);
  return Array.isArray(value) && LAYER_SIZES.has(key) ? value.find(Boolean) : value;
}

function refuseLists(keys: Settings, { otherKeys = [] }: GgufDialect): void {
  const mayBeLists = [...LAYER_SIZES.keys(), GGUF_KEYS.sliding_window_pattern, ...otherKeys];
  const list = keys.keys().find((key) => Array.isArray(keys.raw(key)) && !mayBeLists.includes(key));
  if (list) throw keys.unsupported(list);
}

/** A key that we do not know may change the computation, unless it is switched off. */
function refuseUnknown(keys: Settings, dialect: GgufDialect, headDim: number): void {
  const tables = [GGUF_KEYS, GGUF_ROPE_KEYS, GGUF_IGNORED_KEYS, dialect.keys ?? {}, dialect.otherKeys ?? []];
  const known = new Set<string>(tables.flatMap((table) => Object.values(table)));
  const harmless = new Map<string, unknown[]>([
    [GGUF_VALUE_LENGTH, [headDim]],
    ['attention.causal', [true]],
  ]);
  for (const key of keys.keys()) if (!known.has(key)) keys.refuse(key, ...(harmless.get(key) ?? [0, false]));
}

/** A family reads a list as the pattern that it knows, so the graph must bear out each layer's entry. */
function refuseOtherSizes(keys: Settings, spec: ModelSpec): void {
  const layers = Map.groupBy(spec.stages, ({ layer }) => layer);
  layers.delete(null);
  for (const [key, sizeOf] of LAYER_SIZES) {
    const sizes = keys.raw(key);
    if (!Array.isArray(sizes)) continue;
    if ([...layers.values()].some((stages, layer) => sizeOf(stages) !== sizes[layer])) throw keys.unsupported(key);
  }
}
