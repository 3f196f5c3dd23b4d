import { partName, type WindowRun } from '../../../core/api/diagnosis.ts';
import { remoteLocation, upload, type SharedLocation } from '../../../core/formats/remote-folder.ts';
import { createGpuEngine } from '../../../core/gpu/gpu-engine.ts';
import { loadModelAt } from '../../../core/model/load-model.ts';
import type { Model } from '../../../core/model/model.ts';
import { applyModelPatch } from '../../../core/model/patch/apply-patch.ts';
import { captureTrace } from '../../../core/runtime/capture.ts';
import type { PartSender } from '../../../core/runtime/trace-recorder.ts';
import type { Task } from '../../../core/task.ts';
import { writeTraceFile } from '../../../core/trace/trace-file.ts';
import type { Trace } from '../../../core/trace/trace.ts';
import { serveToPage } from '../../host/worker.ts';
import { withGpu } from '../../runner/adapter.ts';

function runCandidate(run: WindowRun, task: Task): Promise<boolean> {
  return withGpu(async (gpu) => {
    const openDonor = (name: string): Promise<Model> =>
      loadModelAt(remoteLocation(run.donors.get(name) as SharedLocation));
    const model = await applyModelPatch(await loadModelAt(remoteLocation(run.model)), run.patch, openDonor);
    const engine = await createGpuEngine(gpu.device, model, { kernels: run.kernels, boundsMemory: true }, task);
    const send = (name: string, trace: Trace): Promise<void> =>
      upload(run.trace.url, name, new Blob([writeTraceFile(trace) as Uint8Array<ArrayBuffer>]), task.signal);
    let parts = 0;
    const sendPart: PartSender = (recordings) =>
      send(partName(run.trace.name, parts++), { tokens: null, recordings, metadata: {} });
    await send(run.trace.name, await captureTrace(engine, model, run.capture, task, sendPart));
    return true;
  });
}

serveToPage({ runCandidate });
