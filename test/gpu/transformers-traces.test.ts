import { describe, expect, test } from 'vitest';
import type { KernelsConfig } from '../../src/core/config/kernels.ts';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { FAMILIES, modelPath, tracePath } from '../support/fixtures.ts';
import { useDevice, useEngine } from '../support/gpu.ts';
import { recordRun, worstRow } from '../support/recordings.ts';

const device = useDevice();

async function errorAgainstTransformers(family: string, kernels: KernelsConfig) {
  const trace = await readTraceFile(await fileSource(tracePath(family)));
  const promptTokens = trace.metadata.promptTokens!;
  expect(trace.tokens!.length).toBeGreaterThan(promptTokens);
  const engine = await useEngine(device(), await openModel(modelPath(family)), { kernels });
  const worst = worstRow(await recordRun(engine, trace.tokens!, promptTokens), trace.recordings);
  return { worst, stats: engine.stats() };
}

describe('the WebGPU engine is within 1e-4 of Transformers at every boundary and row', () => {
  test.each(FAMILIES)('%s', async (family) => {
    const { worst, stats } = await errorAgainstTransformers(family, {});
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
    expect(stats.widened).toEqual([]);
  });

  test('with the variants that a hardware adapter gets', async () => {
    const workgroup = { variant: 'workgroup' } as const;
    const kernels = { norm: workgroup, matvec: workgroup, attention: workgroup, matmul: { variant: 'tiled' } } as const;
    const { worst, stats } = await errorAgainstTransformers('gpt2', kernels);
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
    expect(stats.kernels).toContainEqual(expect.objectContaining({ operation: 'matmul', variant: 'tiled' }));
  });

  test('with weights, activations, logits and the cache split over 16 KiB bindings', async () => {
    const { worst, stats } = await errorAgainstTransformers('llama', { maxBindingBytes: 1 << 14 });
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
    expect(stats.split).toContainEqual({ name: 'lm_head.weight', parts: 16 });
  });
});
