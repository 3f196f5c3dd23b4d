import { remoteLocation, type SharedLocation } from '../../../core/api/remote-folder.ts';
import type { KernelsConfig, Operation } from '../../../core/config/kernels.ts';
import { FaultlineError } from '../../../core/errors.ts';
import { runKernelChecks } from '../../../core/gpu/checks/run-checks.ts';
import { requestGpu } from '../../../core/gpu/device.ts';
import { runLab, type LabRequest } from '../../../core/gpu/lab/run-lab.ts';
import { compileKernel } from '../../../core/gpu/pipelines.ts';
import { loadModelAt } from '../../../core/model/load-model.ts';
import type { Task } from '../../../core/task.ts';
import { serveToPage } from '../../host/worker.ts';

/** Each call has a device of its own, so a kernel that loses one spoils no later call. */
async function withDevice<Result>(work: (device: GPUDevice) => Promise<Result>): Promise<Result> {
  const gpu = await requestGpu(navigator.gpu);
  if (!gpu) {
    const message = 'This window has no WebGPU adapter. Open Faultline in Chrome or Edge, or use "faultline verify".';
    throw new FaultlineError('gpu-unavailable', message);
  }
  return work(gpu.device).finally(() => gpu.device.destroy());
}

const functions = {
  compile: (operation: Operation, source: string) => withDevice((device) => compileKernel(device, operation, source)),

  async test(location: SharedLocation, request: LabRequest, task: Task) {
    const model = await loadModelAt(remoteLocation(location));
    return withDevice((device) => runLab(device, model, request, task));
  },

  check: (kernels: KernelsConfig, task: Task) =>
    withDevice((device) => runKernelChecks(device, { kernels, replacementsOnly: true }, task)),
};

export type LabFunctions = typeof functions;

serveToPage(functions);
