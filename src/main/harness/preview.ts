import type { ConfigPreview } from '../../core/api/harness.ts';
import { parseHarnessConfig, type HarnessInput } from '../../core/config/request.ts';
import { describeError } from '../../core/errors.ts';
import { loadRuntimeConfig } from '../config/read-config.ts';
import { findModel, modelReference } from './local-model.ts';
import { planRun } from './plan.ts';

/** The config that a command would run with. Where its model cannot be read yet, that layer is left out and named. */
export async function previewConfig(input: HarnessInput): Promise<ConfigPreview> {
  const { request, run } = parseHarnessConfig(input);
  const reference = modelReference(request);
  const warnings: string[] = [];
  const withoutModel = (reason: string): null => {
    warnings.push(`The model's own settings are not shown. ${reason}`);
    return null;
  };
  let model = null;
  if (reference !== null) {
    model = /^(hf|https?):/i.test(reference)
      ? withoutModel('They are read when the run has fetched it.')
      : await findModel(reference, {}).catch((error) => withoutModel(describeError(error).message));
  }
  const plan = await planRun(input, model);
  const resolved = run.surface === 'auto' || request.workload === 'parity' ? plan.shared : plan.on[run.surface];
  const { config: profileConfig } = await loadRuntimeConfig({ ...plan.base, intent: undefined });
  return { ...resolved, profileConfig, warnings: [...warnings, ...plan.warnings] };
}
