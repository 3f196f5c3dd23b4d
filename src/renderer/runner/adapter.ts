import { FaultlineError } from '../../core/errors.ts';
import { requestGpu, type DeviceInfo, type Gpu } from '../../core/gpu/device.ts';

/** The WebGPU adapter that runs in this page or worker get; null where it has none. */
export async function describeAdapter(): Promise<DeviceInfo | null> {
  const gpu = await requestGpu(navigator.gpu);
  gpu?.device.destroy();
  return gpu?.deviceInfo ?? null;
}

/** Each piece of work has a device of its own, so one that loses its device spoils no later one. */
export async function withGpu<Result>(work: (gpu: Gpu) => Promise<Result>): Promise<Result> {
  const gpu = await requestGpu(navigator.gpu);
  if (!gpu) {
    const remedy = 'Restart it, or open Faultline in Chrome or Edge.';
    throw new FaultlineError('gpu-unavailable', `This window has no WebGPU adapter. ${remedy}`);
  }
  try {
    return await work(gpu);
  } finally {
    gpu.device.destroy();
  }
}
