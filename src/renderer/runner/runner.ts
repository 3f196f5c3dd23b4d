import { FaultlineError } from '../../core/errors.ts';
import { openArtifact } from '../../core/formats/open-artifact.ts';
import { remoteLocation } from '../../core/formats/remote-folder.ts';
import { runKernelChecks } from '../../core/gpu/checks/run-checks.ts';
import { cacheFolder } from '../../core/harness/model-cache.ts';
import { sendRecordings, type PageRunner } from '../../core/harness/page-runner.ts';
import { runInference, type OpenFiles } from '../../core/harness/run/run-inference.ts';
import type { ServedModel } from '../../core/harness/surface.ts';
import { loadModel } from '../../core/model/load-model.ts';
import { describeAdapter, withGpu } from './adapter.ts';

/** The folder in OPFS, and the lock that keeps one tab's cold run from wiping what another is reading. */
const MODEL_STORE = 'model-chunks-v1';

/** The `browser` surface, in a page or a worker. */
export const pageRunner: PageRunner = {
  describe: describeAdapter,
  runInference: (job, send, task) =>
    navigator.locks.request(MODEL_STORE, { signal: task.signal }, () =>
      withGpu(async (gpu) => sendRecordings(await runInference(gpu, job, openServed, task), send)),
    ),
  checkKernels: (kernels, task) => withGpu((gpu) => runKernelChecks(gpu.device, { kernels }, task)),
};

const openServed: OpenFiles<ServedModel> = async ({ location, cache }, task) => {
  const { folder, file } = remoteLocation(location);
  const cached = cache && (await cacheFolder(await openStore(), folder, cache, task));
  const model = await loadModel(await openArtifact({ folder: cached?.folder ?? folder, file }));
  return { model, cache: cached?.report ?? null };
};

async function openStore(): Promise<FileSystemDirectoryHandle> {
  try {
    return await (await navigator.storage.getDirectory()).getDirectoryHandle(MODEL_STORE, { create: true });
  } catch (error) {
    const message = `This browser gives no OPFS storage (${(error as Error).message}). Set run.browser.opfsCache to false.`;
    throw new FaultlineError('no-storage', message);
  }
}
