import type { Intent } from '../../core/config/profile.ts';
import { isRecord, mergePatch } from '../../core/formats/json.ts';
import { readJsonArgument } from '../../main/config/read-config.ts';
import { runHarness } from '../../main/harness/run-harness.ts';
import type { HarnessOptions } from '../options.ts';
import { EXIT, runCommand } from '../output.ts';
import { readJsonFlag } from '../read-json.ts';
import { harnessText } from '../text/harness.ts';

export function harness(command: Intent, model: string | undefined, options: HarnessOptions): Promise<void> {
  // What a failure is reported with: the request, as far as it could be read.
  const asked = {};
  return runCommand(asked, async (task) => {
    const written = options.config === undefined ? {} : await readJsonArgument(options.config);
    const config = isRecord(written) ? mergePatch(written, shortForms(model, options)) : written;
    if (isRecord(config) && isRecord(config.request)) Object.assign(asked, config.request);
    const runtimeConfig = await readJsonFlag(options.runtimeConfig);
    const { surface, request, result } = await runHarness({ command, config, runtimeConfig }, null, task);
    const exitCode = result.verdict === 'failed' ? EXIT.red : EXIT.green;
    return { surface, request, result, exitCode, text: () => harnessText(result) };
  });
}

/** The flags that stand for keys of the config, as a patch over it. */
function shortForms(modelId: string | undefined, options: HarnessOptions): object {
  const { runtimeProfile, workload, prompt, surface, baseline, saveBaseline } = options;
  const given = (object: object): object | undefined =>
    Object.values(object).some((value) => value !== undefined) ? object : undefined;
  // A model on the command line also replaces one that the config names by URL: null deletes that key.
  const modelUrl = modelId === undefined ? undefined : null;
  return {
    request: given({ modelId, modelUrl, runtimeProfile, workload, inferenceInput: given({ prompt }) }),
    run: given({ surface, bench: given({ baseline, saveBaseline }) }),
  };
}
