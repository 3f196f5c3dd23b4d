import { readModelSettings, withModelValues } from '../../core/config/model-settings.ts';
import {
  parseHarnessConfig,
  type HarnessInput,
  type HarnessRequest,
  type HarnessRunOptions,
  type SurfaceName,
} from '../../core/config/request.ts';
import type { ResolvedConfig } from '../../core/config/runtime-config.ts';
import { loadModel } from '../../core/model/load-model.ts';
import { loadRuntimeConfig, type ConfigRequest } from '../config/read-config.ts';
import type { LocalModel } from './local-model.ts';

/** A command with its model found and its config resolved. */
export interface HarnessPlan {
  request: HarnessRequest;
  run: HarnessRunOptions;
  /** Null for the kernels workload. */
  model: LocalModel | null;
  /** Before any patch for one surface. */
  shared: ResolvedConfig;
  on: Record<SurfaceName, ResolvedConfig>;
  /** The layers under any patch. */
  base: ConfigRequest;
  warnings: string[];
}

export async function planRun(input: HarnessInput, model: LocalModel | null): Promise<HarnessPlan> {
  const { request, run } = parseHarnessConfig(input);
  const { settings, warnings } = model ? await readModelSettings(model.artifact) : { settings: {}, warnings: [] };
  const base = { modelSettings: settings, profile: request.runtimeProfile, intent: input.command };
  const { prompt, maxTokens } = request.inferenceInput ?? {};
  // A model that does not load is for the workload to report: to a gate, damage is a verdict.
  const spec = model && (await loadModel(model.artifact).catch(() => null))?.spec;

  async function resolve(surface?: SurfaceName): Promise<ResolvedConfig> {
    const overrides = [
      { source: 'request.runtimeConfig', patch: request.runtimeConfig },
      { source: 'patch', patch: input.runtimeConfig },
      { source: 'request.inferenceInput', patch: request.inferenceInput && inputPatch(prompt, maxTokens) },
      { source: `run.${surface}.runtimeConfig`, patch: surface && run[surface]?.runtimeConfig },
    ];
    let resolved = await loadRuntimeConfig({ ...base, overrides });
    const { maxNewTokens } = resolved.config.shared.benchmark.run;
    if (input.command === 'bench' && maxNewTokens !== undefined && maxTokens === undefined) {
      overrides.push({ source: 'shared.benchmark.run.maxNewTokens', patch: inputPatch(undefined, maxNewTokens) });
      resolved = await loadRuntimeConfig({ ...base, overrides });
    }
    const { config, origins } = resolved;
    return { config, origins: spec ? withModelValues(origins, spec) : origins };
  }
  const on = { node: await resolve('node'), browser: await resolve('browser') };
  return { request, run, model, shared: await resolve(), on, base, warnings };
}

function inputPatch(prompt: string | undefined, maxTokens: number | undefined): object {
  return { inference: { prompt, generation: { maxTokens } } };
}
