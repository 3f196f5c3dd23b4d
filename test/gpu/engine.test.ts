import { describe, expect, test } from 'vitest';
import { createGpuEngine, type GpuEngineOptions } from '../../src/core/gpu/gpu-engine.ts';
import type { Model } from '../../src/core/model/model.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { captureTrace } from '../../src/core/runtime/capture.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { TraceRecorder } from '../../src/core/runtime/trace-recorder.ts';
import type { DenseRecording } from '../../src/core/trace/trace.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { modelPath } from '../support/fixtures.ts';
import { useDevice, useEngine } from '../support/gpu.ts';
import { randomWeight } from '../support/packed.ts';
import { recordRun, worstRow } from '../support/recordings.ts';

const device = useDevice();
const TOKENS = [3, 41, 500, 7, 260, 41, 99, 18, 300, 12];

async function patched(family: string, patch: ModelPatch = {}) {
  return applyModelPatch(await openModel(modelPath(family)), patch);
}

async function againstCpu(model: Model, options: GpuEngineOptions = {}, tokens = TOKENS, promptTokens = 8) {
  const engine = await useEngine(device(), model, options);
  const actual = await recordRun(engine, tokens, promptTokens);
  const expected = await recordRun(createCpuEngine(model), tokens, promptTokens);
  expect([...actual.keys()].sort()).toEqual([...expected.keys()].sort());
  return { actual, worst: worstRow(actual, expected), stats: engine.stats() };
}

describe('settings act as in the CPU reference, at every step', () => {
  const yarn = { type: 'yarn', factor: 4, originalMaxPositions: 16, attentionFactor: 1.2 } as const;
  const cases: [string, string, ModelPatch][] = [
    [
      'RoPE',
      'llama',
      { rope: { pairing: 'adjacent', rotaryDim: 24, scaling: yarn, positions: { stride: 0.5, offset: 3 } } },
    ],
    ['masks', 'qwen2', { attention: { lookahead: 1, window: 4, firstKey: 1, kvMapping: 'remainder', softcap: 2 } }],
    ['norms', 'qwen3', { norms: { all: { kind: 'layer', epsilon: 0.01, weightOffset: 0.5 }, k_norm: { skip: true } } }],
    ['the ends', 'llama', { embeddingScale: 3, tiedHead: true, logitSoftcap: 4, finalNorm: { skip: true } }],
    [
      'positions past the table',
      'gpt2',
      { learnedPositions: { stride: 40, offset: -50 }, ffn: { activation: 'gelu' } },
    ],
    [
      'decode alone',
      'llama',
      { decode: { attention: { firstKey: 8 }, weights: { 'layers.1.v_proj.weight': { scale: 2 } } } },
    ],
  ];
  test.each(cases)('%s', async (_, family, patch) => {
    const { worst } = await againstCpu(await patched(family, patch));
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
  });

  test('an unmasked prompt sees the keys of its later chunks', async () => {
    const model = await patched('llama', { attention: { causal: false } });
    const { worst } = await againstCpu(model, { kernels: { maxBindingBytes: 1 << 14 } }, [...TOKENS, ...TOKENS], 19);
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
  });
});

describe('F16 precision', () => {
  test('an overflow shows as infinity, and spreads as on the CPU', async () => {
    const weights = { 'layers.1.down_proj.weight': { scale: 1e12 } };
    const { actual, worst } = await againstCpu(await patched('llama', { precision: { activations: 'f16' }, weights }));
    const values = (name: string) => (actual.get(name) as DenseRecording).values;
    expect(values('layers.1.ffn_input').every((value) => Math.f16round(value) === value)).toBe(true);
    expect(values('layers.1.ffn_output')).toContain(Infinity);
    expect(values('logits').every(Number.isNaN)).toBe(true);
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(5e-3);
  });

  test('an F16 cache rounds what attention reads, and nothing before it', async () => {
    const exact = (await againstCpu(await patched('llama'))).actual;
    const { actual, worst } = await againstCpu(await patched('llama', { precision: { kvCache: 'f16' } }));
    const change = (name: string) => worstRow(actual, new Map([[name, exact.get(name)!]])).error;
    expect(change('layers.0.v')).toBe(0);
    expect(change('layers.0.attention_core')).toBeGreaterThan(1e-4);
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(5e-4);
  });
});

test('quantized matrices stay packed, and types without a kernel are widened and named', async () => {
  const model = await patched('llama');
  const weights = new Map(model.weights);
  for (const [name, dtype] of Object.entries({ 'layers.2.o_proj.weight': 'Q4_K', 'lm_head.weight': 'Q3_K' })) {
    const { rows, columns } = weights.get(name)!;
    weights.set(name, { ...randomWeight(dtype, rows, columns), name });
  }
  const { worst, stats } = await againstCpu({ ...model, weights });
  expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
  expect(stats.widened).toEqual([{ name: 'lm_head.weight', from: 'Q3_K' }]);
  const quantized = stats.kernels.filter(({ dtype }) => dtype === 'Q4_K');
  expect(quantized.map(({ operation, dispatches }) => [operation, dispatches])).toEqual([
    ['matmul', 1],
    ['matvec', 2],
  ]);
});

test('the KV cache keeps its contents as it grows and is split', async () => {
  const tokens = Array.from({ length: 67 }, (_, index) => (index * 37) % 512);
  const { worst, stats } = await againstCpu(
    await patched('llama'),
    { kernels: { maxBindingBytes: 1 << 15 } },
    tokens,
    63,
  );
  expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
  const bytesPerToken = 3 * 2 * 128 * 4;
  expect(stats.memory.kvCache).toMatchObject({ seqLen: 67, used: 67 * bytesPerToken, allocated: 128 * bytesPerToken });
});

test('recording and timing change no bit of the result', async () => {
  const model = await patched('gemma3');
  const plain = await useEngine(device(), model);
  const watched = await useEngine(device(), model, { timestamps: true });
  const recorder = new TraceRecorder(() => true);
  for (const [tokens, phase] of [[TOKENS, 'prefill'] as const, [[5], 'decode'] as const]) {
    expect(await watched.forward(tokens, phase, recorder)).toEqual(await plain.forward(tokens, phase));
  }
  expect(plain.stats().gpuMs).toBeNull();
  expect(watched.stats().gpuMs?.prefill).toBeGreaterThan(0);
  expect(watched.stats().gpuMs?.decode).toBeGreaterThan(0);
});

test('a trace says which replacements never ran', async () => {
  const model = await patched('gpt2');
  const idle = { source: '@compute @workgroup_size(1) fn main() {}' };
  const engine = await useEngine(device(), model, { kernels: { rope: idle, residual: idle } });
  const { metadata } = await captureTrace(engine, model, { prompt: 'Ada', decodeSteps: 0, sampling: GREEDY });
  expect(metadata.notes).toEqual([expect.stringContaining('replacement rope kernel never ran')]);
});

test('decode steps reuse their buffers, and dispose frees them all', async () => {
  const engine = await createGpuEngine(device(), await patched('llama'));
  await engine.forward([3], 'decode');
  const { used, weights } = engine.stats().memory;
  for (const token of TOKENS) await engine.forward([token], 'decode');
  expect(engine.stats().memory.used).toBe(used);
  expect(weights).toBeGreaterThan(4e6);
  engine.dispose();
  expect(engine.stats().memory.used).toBe(0);
});

test('a cancelled prefill leaves the engine usable', async () => {
  const model = await patched('llama');
  let cancelAt = -1;
  const onProgress = ({ done }: { done?: number }) => {
    if (done === cancelAt) throw new DOMException('', 'AbortError');
  };
  const engine = await createGpuEngine(device(), model, {}, { onProgress });
  const expected = await engine.forward(TOKENS, 'prefill');
  engine.reset();
  cancelAt = 2;
  await expect(engine.forward(TOKENS.toReversed(), 'prefill')).rejects.toMatchObject({ name: 'AbortError' });
  cancelAt = -1;
  expect(await engine.forward(TOKENS, 'prefill')).toEqual(expected);
  engine.dispose();
});
