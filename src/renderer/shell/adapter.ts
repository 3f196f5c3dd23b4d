import { requestGpu } from '../../core/gpu/device.ts';

/** The WebGPU adapter that this window's runs get; null where it has none. */
export const windowAdapter = requestGpu(navigator.gpu).then(
  (gpu) => {
    gpu?.device.destroy();
    return gpu?.deviceInfo ?? null;
  },
  () => null,
);
