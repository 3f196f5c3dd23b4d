import type { WindowRun } from '../../../core/api/diagnosis.ts';
import { remoteLocation, upload, type SharedLocation } from '../../../core/formats/remote-folder.ts';
import { createGpuEngine } from '../../../core/gpu/gpu-engine.ts';
import { loadModelAt } from '../../../core/model/load-model.ts';
import type { Model } from '../../../core/model/model.ts';
import { applyModelPatch } from '../../../core/model/patch/apply-patch.ts';
import { captureTrace } from '../../../core/runtime/capture.ts';
import type { Task } from '../../../core/task.ts';
import { writeTraceFile } from '../../../core/trace/trace-file.ts';
import { serveToPage } from '../../host/worker.ts';
import { withGpu } from '../../runner/adapter.ts';

function runCandidate(run: WindowRun, task: Task): Promise<boolean> {
  return withGpu(async (gpu) => {
    const openDonor = (name: string): Promise<Model> =>
      loadModelAt(remoteLocation(run.donors.get(name) as SharedLocation));
    const model = await applyModelPatch(await loadModelAt(remoteLocation(run.model)), run.patch, openDonor);
    const engine = await createGpuEngine(gpu.device, model, { kernels: run.kernels }, task);
    const file = writeTraceFile(await captureTrace(engine, model, run.capture, task));
    await upload(run.trace.url, run.trace.name, new Blob([file as Uint8Array<ArrayBuffer>]), task.signal);
    return true;
  });
}

serveToPage({ runCandidate });
