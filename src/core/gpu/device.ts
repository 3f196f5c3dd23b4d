import { describeError, FaultlineError } from '../errors.ts';

export interface DeviceInfo {
  /** For people: "SwiftShader", "Apple M2". */
  name: string;
  /** Whether the adapter runs on the CPU. */
  isSoftware: boolean;
  hasF16: boolean;
  hasSubgroups: boolean;
  hasTimestampQuery: boolean;
  maxBufferSize: number;
  maxStorageBufferBindingSize: number;
  maxWorkgroupSize: number;
  adapterInfo: { vendor: string; architecture: string; device: string; description: string };
}

export interface Gpu {
  device: GPUDevice;
  deviceInfo: DeviceInfo;
}

const SOFTWARE_ADAPTERS = /swiftshader|llvmpipe|lavapipe|basic render|\bwarp\b/i;

/** A device with the adapter's largest buffers and its timestamp queries. Null where there is no fitting adapter. */
export async function requestGpu(gpu: GPU | undefined, options: { hardwareOnly?: boolean } = {}): Promise<Gpu | null> {
  const adapter = await gpu?.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter || (options.hardwareOnly && isSoftware(adapter.info))) return null;
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const wanted: GPUFeatureName[] = ['timestamp-query', 'shader-f16', 'subgroups'];
  try {
    const device = await adapter.requestDevice({
      // The built-in kernels need neither f16 nor subgroups; a replacement may enable them.
      requiredFeatures: wanted.filter((feature) => adapter.features.has(feature)),
      requiredLimits: { maxBufferSize, maxStorageBufferBindingSize },
    });
    return { device, deviceInfo: describeDevice(device) };
  } catch (error) {
    throw new FaultlineError('gpu-unavailable', `The WebGPU adapter gave no device: ${describeError(error).message}`);
  }
}

export function describeDevice(device: GPUDevice): DeviceInfo {
  const { adapterInfo: info, features, limits } = device;
  return {
    name: adapterName(info),
    isSoftware: isSoftware(info),
    hasF16: features.has('shader-f16'),
    hasSubgroups: features.has('subgroups'),
    hasTimestampQuery: features.has('timestamp-query'),
    maxBufferSize: limits.maxBufferSize,
    maxStorageBufferBindingSize: limits.maxStorageBufferBindingSize,
    maxWorkgroupSize: limits.maxComputeInvocationsPerWorkgroup,
    adapterInfo: {
      vendor: info.vendor,
      architecture: info.architecture,
      device: info.device,
      description: info.description,
    },
  };
}

function allNames(info: GPUAdapterInfo): string {
  return [info.vendor, info.architecture, info.device, info.description].join(' ');
}

function isSoftware(info: GPUAdapterInfo): boolean {
  return info.isFallbackAdapter || SOFTWARE_ADAPTERS.test(allNames(info));
}

function adapterName(info: GPUAdapterInfo): string {
  if (/swiftshader/i.test(allNames(info))) return 'SwiftShader';
  return [info.vendor, info.device || info.architecture].filter(Boolean).join(' ') || 'unnamed adapter';
}
