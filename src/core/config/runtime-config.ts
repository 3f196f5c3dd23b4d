import { FaultlineError } from '../errors.ts';
import { isRecord, mergePatch, type JsonObject } from '../formats/json.ts';
import { applyJsonPatch } from './json-patch.ts';
import { OriginLedger, type ValueOrigin } from './origins.ts';
import { requireIntent, type Intent, type Profile } from './profile.ts';
import { DEFAULT_RUNTIME_CONFIG, MOVED_KEYS, runtimeConfigSchema, type RuntimeConfig } from './runtime-schema.ts';
import { requireKnownKeys, validate } from './validate.ts';

/** The layers over the defaults, in the order that they are applied. */
export interface ConfigLayers {
  /** What the model's own files ask for, such as the sampling in generation_config.json. */
  modelSettings?: object;
  /** A profile, after those that it extends. */
  profiles?: readonly Profile[];
  /** An RFC 7386 merge patch or an RFC 6902 array of operations, as the user wrote it; it is checked here. */
  patch?: unknown;
  /** Later patches, each with the name that it has in the origins: the request's prompt, a patch for one surface. */
  overrides?: readonly { source: string; patch: unknown }[];
  /** Where set, the profile must serve it and the config must suit it. */
  intent?: Intent;
}

export interface ResolvedConfig {
  config: RuntimeConfig;
  origins: ValueOrigin[];
}

export function resolveRuntimeConfig(layers: ConfigLayers = {}): ResolvedConfig {
  const { modelSettings, profiles = [], patch, overrides = [], intent } = layers;
  if (intent) requireIntent(profiles, intent);
  const steps = [
    { source: 'model', name: "the model's own settings", patch: modelSettings },
    ...profiles.map(({ id, runtime }) => ({ source: id, name: `the profile ${id}`, patch: runtime })),
    ...[{ source: 'patch', patch }, ...overrides].map((layer) => ({
      ...layer,
      name: layer.source === 'patch' ? 'the runtime config' : layer.source,
    })),
  ];

  let config = structuredClone(DEFAULT_RUNTIME_CONFIG);
  const ledger = new OriginLedger();
  ledger.record('default', config, config);
  for (const step of steps) {
    if (step.patch === undefined) continue;
    config = applyLayer(config, step.patch, step.name);
    ledger.record(step.source, config, step.patch);
  }
  if (intent === 'bench') requireUnobserved(config);
  return { config, origins: ledger.list() };
}

function applyLayer(config: JsonObject, patch: unknown, name: string): RuntimeConfig {
  const subject = { name, movedKeys: MOVED_KEYS };
  if (!Array.isArray(patch) && !isRecord(patch)) {
    const message = `Expected ${name} to be a JSON object (a merge patch) or an array of JSON Patch operations.`;
    throw new FaultlineError('invalid-config', message);
  }
  // Merging drops a key that is set to null, so a misspelt one would go unseen.
  if (JSON.stringify(patch).includes(':null') && !Array.isArray(patch)) {
    requireKnownKeys(runtimeConfigSchema, patch, subject);
  }
  const patched = Array.isArray(patch) ? applyJsonPatch(config, patch, name) : mergePatch(config, patch);
  // A key that the layer deleted returns to its default.
  return validate(runtimeConfigSchema, mergePatch(DEFAULT_RUNTIME_CONFIG, patched), subject);
}

/** Reading tensors back stalls the GPU, so it would be measured along with the model. */
export function isObserved({ shared: { debug } }: RuntimeConfig): boolean {
  return debug.probes.length > 0 || debug.trace.enabled;
}

function requireUnobserved(config: RuntimeConfig): void {
  if (!isObserved(config)) return;
  const key = config.shared.debug.probes.length > 0 ? 'shared.debug.probes' : 'shared.debug.trace';
  const message = `A benchmark cannot have probes or a trace: they would be timed too. Remove ${key}, or run "debug".`;
  throw new FaultlineError('intent-mismatch', message, { key, intent: 'bench' });
}
