import { requestGpu, type Gpu } from '../../core/gpu/device.ts';
import { napWhileWaiting } from './idle-wait.ts';
import { holdThread } from './thread-hold.ts';
import { findSwiftShader, isDriverChosen, mayHaveGpu } from './vulkan-driver.ts';
import { allowWgslImports } from './wgsl-imports.ts';

export interface Dawn extends Gpu {
  close(): void;
}

/** Dawn frees an instance when it is collected, and then crashes if one of its objects is used or collected later. */
const instances: GPU[] = [];

/**
 * WebGPU for plain Node: a hardware adapter, or else SwiftShader. Null where there is neither, or inside Electron.
 * The driver is chosen through the environment, so a worker thread that calls this needs `env: SHARE_ENV`.
 */
export async function openDawn(options: { hardwareOnly?: boolean } = {}): Promise<Dawn | null> {
  const { hardwareOnly = false } = options;
  if (process.versions.electron || (hardwareOnly && !mayHaveGpu())) return null;
  const create = await loadDawn();
  if (!create) return null;

  const request = (): Promise<Gpu | null> => {
    instances.push(create([]));
    return requestGpu(instances.at(-1), { hardwareOnly });
  };
  let gpu = mayHaveGpu() || isDriverChosen() ? await request() : null;
  if (!gpu && !hardwareOnly && !isDriverChosen()) gpu = await withDriver(findSwiftShader(), request);
  if (!gpu) return null;
  allowWgslImports();
  const { device } = gpu;
  napWhileWaiting(device.queue);
  const release = holdThread();
  // Closing settles what is still pending, and the loss is announced after that.
  void device.lost.then(release);
  return { ...gpu, close: () => device.destroy() };
}

/** Null where the package has no binary that this system can load. */
async function loadDawn(): Promise<((flags: string[]) => GPU) | null> {
  try {
    return (await import('webgpu')).create as (flags: string[]) => GPU;
  } catch {
    return null;
  }
}

/** The variables are set only meanwhile, so that the browsers and shells that we start do not inherit them. */
async function withDriver<T>(manifest: string | null, request: () => Promise<T>): Promise<T> {
  // Mesa's layer for choosing among GPUs looks for a display, and complains on stderr where there is none.
  const wanted = manifest ? { VK_ICD_FILENAMES: manifest, NODEVICE_SELECT: '1' } : {};
  const added = Object.entries(wanted).filter(([name]) => !process.env[name]);
  for (const [name, value] of added) process.env[name] = value;
  try {
    return await request();
  } finally {
    for (const [name] of added) Reflect.deleteProperty(process.env, name);
  }
}
