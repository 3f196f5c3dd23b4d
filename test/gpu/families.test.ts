import { describe, expect, test } from 'vitest';
import type { KernelsConfig } from '../../src/core/config/kernels.ts';
import { createGpuEngine } from '../../src/core/gpu/gpu-engine.ts';
import { isOverVocabulary } from '../../src/core/model/graph/head.ts';
import type { Model } from '../../src/core/model/model.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { stagesOf } from '../../src/core/model/spec.ts';
import type { Weight } from '../../src/core/model/weight.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { createSampler, GREEDY } from '../../src/core/runtime/sampling.ts';
import type { DenseRecording } from '../../src/core/trace/trace.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { FAMILY_FIXTURES, familyPath, familyTrace } from '../support/families.ts';
import { useDevice, useEngine } from '../support/gpu.ts';
import { recordRun, worstRow } from '../support/recordings.ts';

const device = useDevice();

async function load(name: string) {
  const [model, { tokens, metadata, recordings }] = [await openModel(familyPath(name)), await familyTrace(name)];
  return { model, tokens: tokens!, promptTokens: metadata.promptTokens!, truth: recordings };
}

async function againstTransformers(name: string, kernels: KernelsConfig = {}) {
  const { model, tokens, promptTokens, truth } = await load(name);
  expect(tokens.length).toBeGreaterThan(promptTokens);
  const engine = await useEngine(device(), model, { kernels });
  // An earlier sequence must leave nothing behind.
  await engine.forward([5, 3], 'prefill');
  const worst = worstRow(await recordRun(engine, tokens, promptTokens), truth);
  expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
  return engine.stats();
}

describe('the WebGPU engine is within 1e-4 of Transformers at every boundary and row', () => {
  test.each(FAMILY_FIXTURES)('%s', async (name) => {
    expect((await againstTransformers(name)).widened).toEqual([]);
  });

  test.each(FAMILY_FIXTURES)('%s, in chunks of four tokens', async (name) => {
    const { model, tokens, promptTokens } = await load(name);
    const widest = Math.max(
      ...model.spec.stages.filter(({ name }) => !isOverVocabulary(name)).map(({ width }) => width),
    );
    // Far below what a config may set, because these models are so narrow.
    const { kernels } = await againstTransformers(name, { maxBindingBytes: 4 * 4 * widest });
    const chunks = Math.ceil(promptTokens / 4) + tokens.length - promptTokens;
    const sums = kernels.find(({ operation }) => operation === 'residual');
    expect(sums?.dispatches).toBeGreaterThanOrEqual(chunks * stagesOf(model.spec.stages, 'sum').length);
  });

  test.each(['gpt-oss', 'deepseek-v3'])('%s, with the attention of a hardware adapter', async (name) => {
    const kernels = { attention: { variant: 'workgroup' } } as const;
    expect((await againstTransformers(name, kernels)).kernels).toContainEqual(
      expect.objectContaining({ operation: 'attention', variant: 'workgroup' }),
    );
  });
});

describe('settings act as in the CPU reference, at every step', () => {
  const cases: [string, ModelPatch, number][] = [
    ['granite', { logitSoftcap: 0.5 }, 1e-4],
    ['gpt-oss', { ffn: { limit: 0.1, upOffset: -2 }, decode: { attention: { sinks: false } } }, 1e-4],
    ['qwen3-moe', { decode: { weights: { 'layers.*.experts.*.down_proj.weight': { scale: 2 } } } }, 1e-4],
    ['qwen3-5-moe', { recurrence: { kvMapping: 'remainder' }, router: { scoring: 'sigmoid', scale: 3 } }, 1e-4],
    ['qwen3-5-moe', { precision: { activations: 'f16' }, residualScale: 0.7 }, 5e-3],
  ];
  test.each(cases)('%s with %j', async (name, patch, allowance) => {
    const { model: stored, tokens, promptTokens } = await load(name);
    const model = await applyModelPatch(stored, patch);
    const actual = await recordRun(await useEngine(device(), model), tokens, promptTokens);
    const worst = worstRow(actual, await recordRun(createCpuEngine(model), tokens, promptTokens));
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(allowance);
  });
});

describe('experts', () => {
  /** The same model, which notes each expert that is read: "layers.1.experts.3". */
  function watched(model: Model) {
    const read = new Set<string>();
    const watch = (weight: Weight): Weight => {
      const expert = /^layers\.\d+\.experts\.\d+/.exec(weight.name)?.[0];
      if (!expert) return weight;
      return {
        ...weight,
        readPacked: (...range) => (read.add(expert), weight.readPacked(...range)),
        readRows: (...range) => (read.add(expert), weight.readRows(...range)),
      };
    };
    const weights = new Map([...model.weights].map(([name, weight]) => [name, watch(weight)]));
    return { model: { ...model, weights }, read };
  }

  test.each(['qwen3-moe', 'gpt-oss-mxfp4'])('are read only when chosen: %s', async (name) => {
    const { model: stored, tokens, truth } = await load(name);
    const { model, read } = watched(stored);
    const engine = await useEngine(device(), model);
    expect([...read]).toEqual([]);

    await engine.forward(tokens.slice(0, 1), 'prefill');
    const firstShares = [...truth].flatMap(([step, recording]) => {
      if (!step.endsWith('expert_weights')) return [];
      const shares = (recording as DenseRecording).values.subarray(0, recording.width);
      return [...shares].map((share, index) => ({ share, expert: step.replace('expert_weights', `experts.${index}`) }));
    });
    const chosen = firstShares.filter(({ share }) => share !== 0).map(({ expert }) => expert);
    expect(chosen.length).toBeLessThan(firstShares.length);
    expect([...read].sort()).toEqual(chosen.sort());

    // They are kept for the next sequence.
    read.clear();
    engine.reset();
    await engine.forward(tokens.slice(0, 1), 'prefill');
    expect([...read]).toEqual([]);
    expect(engine.stats().memory.experts).toMatchObject({ held: chosen.length, uploads: chosen.length });
  });

  test('stay packed, and within their budget', async () => {
    const all = (await againstTransformers('gpt-oss-mxfp4')).memory.experts!;
    const maxExpertBytes = Math.ceil((2.5 * all.bytes) / all.held);
    const { memory, kernels } = await againstTransformers('gpt-oss-mxfp4', { maxExpertBytes });
    expect(memory.experts).toMatchObject({ held: 2, bytes: (2 * all.bytes) / all.held });
    expect(memory.experts!.uploads).toBeGreaterThan(all.uploads);
    const packed = kernels.filter(({ dtype }) => dtype === 'MXFP4');
    expect(packed.map(({ operation }) => operation)).toEqual(['matmul', 'matvec']);
  });
});

test.each([
  ['qwen3-5', 1],
  ['lfm2', 1],
  ['qwen3-moe', 3],
])('the decode loop of %s stops where it should, and says that it was not batched', async (name, readbacksPerStep) => {
  const { model, tokens, promptTokens } = await load(name);
  const prompt = tokens.slice(0, promptTokens);
  const [cpu, sample] = [createCpuEngine(model), createSampler({ ...GREEDY, repetitionPenalty: 1e6 })];
  const sampled = [sample(await cpu.forward(prompt, 'prefill'), prompt)];
  while (sampled.length < 4)
    sampled.push(sample(await cpu.forward(sampled.slice(-1), 'decode'), [...prompt, ...sampled]));

  const engine = await useEngine(device(), model);
  await engine.forward(prompt, 'prefill');
  const loop = { batchSize: 4, readbackInterval: 2, stopCheckMode: 'batch' as const, repetitionPenalty: 1e6 };
  const request = { ...loop, tokens: [...prompt, sampled[0]], maxTokens: 12, stopTokens: [sampled[3]] };
  expect(await engine.decodeGreedy(request)).toMatchObject({
    tokens: sampled.slice(1),
    stopped: true,
    batchSize: 1,
    readbackInterval: 1,
    readbacks: 3 * readbacksPerStep,
    discardedTokens: 0,
  });
  const expected = await cpu.forward([sampled[3]], 'decode');
  expect([...(await engine.forward([sampled[3]], 'decode'))]).toEqual(
    [...expected].map((logit) => expect.closeTo(logit, 3)),
  );
});

test('a state that a cancelled pass has half moved on is refused until reset', async () => {
  const { model, tokens } = await load('qwen3-5');
  let cancelAt = -1;
  const onProgress = ({ done }: { done?: number }) => {
    if (done === cancelAt) throw new DOMException('', 'AbortError');
  };
  const engine = await createGpuEngine(device(), model, {}, { onProgress });
  const expected = await engine.forward(tokens, 'prefill');
  cancelAt = 2;
  await expect(engine.forward([1, 2], 'prefill')).rejects.toMatchObject({ name: 'AbortError' });
  cancelAt = -1;
  await expect(engine.forward([1, 2], 'prefill')).rejects.toThrow('Reset the engine');
  engine.reset();
  expect(await engine.forward(tokens, 'prefill')).toEqual(expected);
  engine.dispose();
});
