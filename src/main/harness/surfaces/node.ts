import { openArtifact } from '../../../core/formats/open-artifact.ts';
import { runInference, type OpenFiles } from '../../../core/harness/run/run-inference.ts';
import { runKernelChecks } from '../../../core/gpu/checks/run-checks.ts';
import { loadModel } from '../../../core/model/load-model.ts';
import { openDawn } from '../../gpu/dawn.ts';
import type { LocalModel } from '../local-model.ts';
import type { Surface } from './surface.ts';

/** The artifact is opened afresh, so that the load time covers the same work on both surfaces. */
const openFromDisk: OpenFiles<LocalModel> = async ({ location }) => ({
  model: await loadModel(await openArtifact(location)),
  cache: null,
});

/** Null where Node has no adapter. */
export async function openNodeSurface(): Promise<Surface | null> {
  const dawn = await openDawn();
  if (!dawn) return null;
  return {
    name: 'node',
    deviceInfo: dawn.deviceInfo,
    browser: null,
    runInference: (job, task) => runInference(dawn, job, openFromDisk, task),
    checkKernels: (kernels, task) => runKernelChecks(dawn.device, { kernels }, task),
    close: async () => dawn.close(),
  };
}
