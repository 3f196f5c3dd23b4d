import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { createGpuEngine, type GpuEngineOptions } from '../../src/core/gpu/gpu-engine.ts';
import type { Model } from '../../src/core/model/model.ts';
import { openDawn, type Dawn } from '../../src/main/gpu/dawn.ts';

export async function requireDawn() {
  const dawn = await openDawn();
  if (!dawn) throw new Error('Dawn found no adapter. On Linux, install chromium and libvulkan1.');
  return dawn;
}

/** One device for the tests of a file. Call the result inside a test. */
export function useDevice() {
  let dawn: Dawn;
  beforeAll(async () => void (dawn = await requireDawn()));
  afterAll(() => dawn?.close());
  return () => dawn.device;
}

/** An engine that is disposed when the running test ends. */
export async function useEngine(device: GPUDevice, model: Model, options: GpuEngineOptions = {}) {
  const engine = await createGpuEngine(device, model, options);
  onTestFinished(() => engine.dispose());
  return engine;
}
