import { join } from 'node:path';
import type { DiagnosisApi, WindowRunner } from '../../core/api/diagnosis.ts';
import { runtimePatchJsonSchema } from '../../core/config/patch-schema.ts';
import { resolveRuntimeConfig } from '../../core/config/runtime-config.ts';
import { mergePatchBetween } from '../../core/formats/json.ts';
import type { SharedLocation } from '../../core/formats/remote-folder.ts';
import { modelsNamedIn } from '../../core/model/patch/apply-patch.ts';
import { locate } from '../files/disk.ts';
import { withScratchFolder } from '../files/scratch.ts';
import { job } from '../jobs/job.ts';
import type { TraceFileMaker } from '../jobs/window-runner.ts';
import type { ApiContext } from './context.ts';

const TRACE_NAME = 'candidate.trace.safetensors';

export function diagnosisApi({ shares }: ApiContext): DiagnosisApi {
  const share = async (path: string): Promise<SharedLocation> => shares.share(await locate(path));

  // A trace can be hundreds of megabytes, so it goes from the page's worker to the job's thread as a file.
  const withWindow = <Result>(
    runInWindow: WindowRunner,
    work: (makeTraceFile: TraceFileMaker) => Promise<Result>,
  ): Promise<Result> =>
    withScratchFolder(async (inbox) => {
      const trace = { url: shares.accept(inbox), name: TRACE_NAME };
      try {
        return await work(async ({ path, ...run }, runTask) => {
          const donors = new Map<string, SharedLocation>();
          for (const donor of modelsNamedIn(run.patch)) donors.set(donor, await share(donor));
          const hasRun = await runInWindow({ ...run, model: await share(path), donors, trace }, runTask);
          return hasRun ? join(inbox, TRACE_NAME) : null;
        });
      } finally {
        shares.withdraw(trace.url);
      }
    });

  return {
    run: (request, runInWindow, task) => withWindow(runInWindow, (make) => job('diagnose')(request, make, task)),
    inspect: (request, runInWindow, task) =>
      withWindow(runInWindow, (make) => job('inspectStage')(request, make, task)),
    reduce: job('reduce'),
    proposeNameMap: job('proposeNameMap'),
    suggestReferences: job('suggestReferences'),
    setUpPython: job('setUpPython'),
    patchSchema: async () => runtimePatchJsonSchema(),
    toMergePatch: async (patch) =>
      mergePatchBetween(resolveRuntimeConfig().config, resolveRuntimeConfig({ patch }).config),
  };
}
