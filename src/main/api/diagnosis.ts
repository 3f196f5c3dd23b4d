import { join } from 'node:path';
import type { DiagnosisApi } from '../../core/api/diagnosis.ts';
import { runtimePatchJsonSchema } from '../../core/config/patch-schema.ts';
import { resolveRuntimeConfig } from '../../core/config/runtime-config.ts';
import { mergePatchBetween } from '../../core/formats/json.ts';
import type { SharedLocation } from '../../core/formats/remote-folder.ts';
import { modelsNamedIn } from '../../core/model/patch/apply-patch.ts';
import { locate } from '../files/disk.ts';
import { withScratchFolder } from '../files/scratch.ts';
import type { TraceFileMaker } from '../jobs/diagnose.ts';
import { job } from '../jobs/job.ts';
import type { ApiContext } from './context.ts';

const TRACE_NAME = 'candidate.trace.safetensors';

export function diagnosisApi({ shares }: ApiContext): DiagnosisApi {
  const share = async (path: string): Promise<SharedLocation> => shares.share(await locate(path));

  return {
    // A trace can be hundreds of megabytes, so it goes from the page's worker to the job's thread as a file.
    run: (request, runInWindow, task) =>
      withScratchFolder(async (inbox) => {
        const trace = { url: shares.accept(inbox), name: TRACE_NAME };
        const makeTraceFile: TraceFileMaker = async ({ path, ...run }, runTask) => {
          const donors = new Map<string, SharedLocation>();
          for (const donor of modelsNamedIn(run.patch)) donors.set(donor, await share(donor));
          const hasRun = await runInWindow({ ...run, model: await share(path), donors, trace }, runTask);
          return hasRun ? join(inbox, TRACE_NAME) : null;
        };
        try {
          return await job('diagnose')(request, makeTraceFile, task);
        } finally {
          shares.withdraw(trace.url);
        }
      }),
    inspect: job('inspectStage'),
    reduce: job('reduce'),
    proposeNameMap: job('proposeNameMap'),
    suggestReferences: job('suggestReferences'),
    findRuntimes: async () => (await import('../capture/find-runtimes.ts')).findRuntimes(),
    setUpPython: job('setUpPython'),
    patchSchema: async () => runtimePatchJsonSchema(),
    toMergePatch: async (patch) =>
      mergePatchBetween(resolveRuntimeConfig().config, resolveRuntimeConfig({ patch }).config),
  };
}
