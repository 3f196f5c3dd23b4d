import { expect, test } from 'vitest';
import { roundToF16 } from '../../src/core/compute/floats.ts';
import { importTrace } from '../../src/core/importers/import-trace.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import type { SampledRecording } from '../../src/core/trace/trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, npyFolder, transformersRun } from '../support/arrays.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { recordRun, worstSampled } from '../support/recordings.ts';

const { dense, array } = await transformersRun('qwen2');
const read = async (path: string) => (await importTrace(await locate(path)))!;
const readJson = (json: unknown) => read(fileOf('capture.json', JSON.stringify(json)));

const STAGES = {
  'embed.out': 'embeddings',
  'attn.q_proj': 'layers.1.q_pre_rope',
  'attn.out': 'layers.1.attention_output',
  'logits.final': 'logits',
};

function statistics(values: number[]) {
  const mean = values.reduce((sum, value) => sum + value) / values.length;
  const std = Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length);
  return { min: Math.min(...values), max: Math.max(...values), mean, std };
}

/** Three tokens of prefill and two decode steps, as Doppler records them. */
function timeline(isFull: boolean) {
  return [
    [0, 3],
    [3, 4],
    [4, 5],
  ].flatMap(([from, to]) =>
    Object.entries(STAGES).map(([stageName, step]) => {
      const { width, values } = dense(step);
      const data = [...values.subarray((step === 'logits' ? to - 1 : from) * width, to * width)];
      const capture = {
        shape: [data.length / width, width],
        sample: data.slice(0, 8),
        stats: statistics(data),
        data: isFull ? data : undefined,
      };
      return { stageName, layerIndex: step.startsWith('layers') ? 1 : null, dtype: 'f32', capture };
    }),
  );
}

test("a real boundary capture holds the model's values", async () => {
  const model = await openModel(modelPath('gemma3'));
  const tokens = (await model.tokenizer()).encode('the sky is');
  const trace = await read(fixture('logs', 'gemma3.doppler-boundaries.json'));
  expect(trace).toMatchObject({ tokens: null, recordings: { size: 26 }, metadata: { promptTokens: 10 } });
  expect(worstSampled(await recordRun(createCpuEngine(model), tokens, 10), trace.recordings).error).toBeLessThan(1e-4);
});

test("joins a full timeline's steps, inside any of Doppler's replies", async () => {
  const operatorDiagnostics = { timeline: timeline(true) };
  const trace = await readJson(operatorDiagnostics);
  expect(trace.metadata.promptTokens).toBe(3);
  expect(trace.recordings.get('layers.1.q_pre_rope')).toMatchObject({
    rows: [0, 1, 2, 3, 4],
    values: dense('layers.1.q_pre_rope').values.slice(0, 5 * 256),
  });
  expect(trace.recordings.get('logits')).toMatchObject({
    rows: [2, 3, 4],
    values: dense('logits').values.slice(2 * 512, 5 * 512),
  });
  expect(await readJson({ ok: true, result: { observed: { operatorDiagnostics } } })).toEqual(trace);
  const logged = `[Loader] ready\n${JSON.stringify({ result: { metrics: { operatorDiagnostics } } })}`;
  expect(await read(fileOf('out.txt', logged))).toEqual(trace);
});

test("pools a sampled timeline's statistics over its steps", async () => {
  const { samples, summary } = (await readJson({ timeline: timeline(false) })).recordings.get(
    'embeddings',
  ) as SampledRecording;
  expect(samples.filter(({ dim }) => dim === 7)).toEqual(
    [0, 3, 4].map((token) => ({ token, dim: 7, value: dense('embeddings').values[token * 256 + 7] })),
  );
  for (const [key, value] of Object.entries(statistics([...dense('embeddings').values.subarray(0, 5 * 256)]))) {
    expect((summary as any)[key], key).toBeCloseTo(value, 10);
  }
});

test('reads null as NaN, and refuses values that do not fill their shape', async () => {
  const record = (data: unknown[]) => ({
    timeline: [{ stageName: 'embed.out', capture: { shape: [1, 2], data, hasNaN: true } }],
  });
  expect((await readJson(record([1, null]))).recordings.get('embeddings')).toMatchObject({
    values: Float32Array.of(1, NaN),
  });
  await expect(readJson(record([1]))).rejects.toThrow('has 1 values, but its shape takes 2');
});

test("tells the cache's type from the first token's attention", async () => {
  const kvPrecision = async (sample: number[]) =>
    (await readJson([{ stageName: 'attn.core_out', layerIndex: 0, capture: { shape: [2, 8], sample } }])).metadata
      .kvPrecision;
  expect(await kvPrecision([0.1, 0.7])).toBe('f32');
  expect(await kvPrecision([0.1, 0.7].map(roundToF16))).toBe('f16');
});

test('reads a folder of .npy files', async () => {
  const steps = {
    'layer_0/pre_layer_input': 'embeddings',
    'layer_0/post_kproj': 'layers.0.k_pre_rope',
    'layer_0/post_ffn': 'layers.0.layer_output',
    'layer_2/pre_layer_input': 'layers.1.layer_output',
  };
  const arrays = Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, array(step)]));
  const trace = await read(
    npyFolder({
      ...arrays,
      'layer_0/post_qkv': array('logits'),
      'layer_1/pre_layer_input': array('layers.0.layer_output'),
    }),
  );
  expect(trace.metadata.runtime).toBe('Doppler');
  expect(trace.recordings).toEqual(new Map(Object.values(steps).map((step) => [step, dense(step)])));
});
