import type { Artifact } from '../formats/artifact.ts';
import { leaves, mergePatch, valueAt } from '../formats/json.ts';
import { readJson } from '../formats/read-json.ts';
import { hasTiedHead } from '../model/graph/head.ts';
import { settingsOf } from '../model/graph/read-settings.ts';
import type { ModelSpec } from '../model/spec.ts';
import type { ValueOrigin } from './origins.ts';
import { DEFAULT_RUNTIME_CONFIG, runtimeConfigSchema, type RuntimeConfig } from './runtime-schema.ts';

type Inference = RuntimeConfig['inference'];
type Settings = { sampling: Partial<Record<keyof Inference['sampling'], unknown>>; session?: unknown };

/** The config layer that a model's own files ask for. A value that the config would refuse is left out, with a warning. */
export async function readModelSettings(artifact: Artifact): Promise<{ settings: object; warnings: string[] }> {
  let settings: unknown = {};
  const warnings: string[] = [];
  for (const { keys, value } of leaves({ inference: await statedSettings(artifact) })) {
    const patch = keys.reduceRight((inner, key) => ({ [key]: inner }), value);
    if (runtimeConfigSchema.safeParse(mergePatch(DEFAULT_RUNTIME_CONFIG, patch)).success) {
      settings = mergePatch(settings, patch);
    } else {
      warnings.push(`The model's own ${keys.join('.')} (${JSON.stringify(value)}) is not valid, and was not used.`);
    }
  }
  return { settings: settings as object, warnings };
}

async function statedSettings(artifact: Artifact): Promise<Settings> {
  switch (artifact.format) {
    case 'safetensors': {
      const source = await artifact.folder.open('generation_config.json');
      // A damaged file is among the artifact's findings.
      const config = source && (await readJson(source).catch(() => null));
      const read = (key: string): unknown => valueAt(config, [key]);
      const repetitionPenalty = read('repetition_penalty');
      if (read('do_sample') !== true) return { sampling: { repetitionPenalty } };
      // Transformers' own defaults, for what a sampling model leaves out.
      const [temperature, topK] = [read('temperature') ?? 1, read('top_k') ?? 50];
      return { sampling: { temperature, topK, topP: read('top_p'), repetitionPenalty } };
    }
    case 'gguf': {
      const read = (key: string): unknown => artifact.metadata.get(`general.sampling.${key}`);
      const [temperature, topK, topP, repetitionPenalty] = ['temp', 'top_k', 'top_p', 'penalty_repeat'].map(read);
      return { sampling: { temperature, topK, topP, repetitionPenalty } };
    }
    case 'rdrr': {
      const read = (key: string): unknown => valueAt(artifact.manifest, ['inference', 'session', 'decodeLoop', key]);
      const [batchSize, stopCheckMode, readbackInterval] = ['batchSize', 'stopCheckMode', 'readbackInterval'].map(read);
      return { sampling: {}, session: { decodeLoop: { batchSize, stopCheckMode, readbackInterval } } };
    }
  }
}

/** Adds to each override under `model` the value that the model's files give. */
export function withModelValues(origins: ValueOrigin[], spec: ModelSpec): ValueOrigin[] {
  const ofModel = { ...spec, ...settingsOf(spec), tiedHead: hasTiedHead(spec) };
  return origins.map((origin) => {
    const [root, ...path] = origin.path.split('.');
    if (root !== 'model') return origin;
    const keys = path.filter((key, depth) => depth > 0 || (key !== 'prefill' && key !== 'decode'));
    // A setting for all layers, or all norms, is shown against the first.
    const inFirst = keys.map((key) => (key === 'all' ? 'input_norm' : key));
    const value = valueAt(ofModel, inFirst) ?? valueAt(ofModel.layers[0], inFirst);
    return value === undefined ? origin : { ...origin, overrode: [{ source: 'model', value }, ...origin.overrode] };
  });
}
