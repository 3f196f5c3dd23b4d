import type { KernelsConfig, KernelName } from '../../../core/config/kernels.ts';
import { remoteLocation, type SharedLocation } from '../../../core/formats/remote-folder.ts';
import { runKernelChecks } from '../../../core/gpu/checks/run-checks.ts';
import { runLab, type LabRequest } from '../../../core/gpu/lab/run-lab.ts';
import { compileKernel } from '../../../core/gpu/pipelines.ts';
import { loadModelAt } from '../../../core/model/load-model.ts';
import type { Task } from '../../../core/task.ts';
import { serveToPage } from '../../host/worker.ts';
import { withGpu } from '../../runner/adapter.ts';

const functions = {
  compile: (operation: KernelName, source: string) => withGpu(({ device }) => compileKernel(device, operation, source)),

  async test(location: SharedLocation, request: LabRequest, task: Task) {
    const model = await loadModelAt(remoteLocation(location));
    return withGpu(({ device }) => runLab(device, model, request, task));
  },

  check: (kernels: KernelsConfig, task: Task) =>
    withGpu(({ device }) => runKernelChecks(device, { kernels, replacementsOnly: true }, task)),
};

export type LabFunctions = typeof functions;

serveToPage(functions);
