/** @module-tag slow */
// A correct run is never red, however it rounds, and a fault under its noise is found or owned to.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { fileOf } from '../support/arrays.ts';
import { gaussian } from '../support/artifacts.ts';
import {
  diagnoseTrace,
  diagnosisOf,
  faultyTrace,
  findingOf,
  keepOnly,
  loadTrace,
  saved,
} from '../support/diagnosis.ts';
import { fixture, PROMPT, tracePath } from '../support/fixtures.ts';
import { change, claiming, quantizedLlama } from './edit-trace.ts';

/** A run that says nothing of its weights. */
async function runOf(path: string, patch: ModelPatch = {}) {
  const trace = await faultyTrace(path, patch, { decodeSteps: 2 });
  return claiming(trace, { runtime: 'a port', weights: undefined });
}

const scaled = (weight: string, scale: number): ModelPatch => ({ weights: { [weight]: { scale } } });

describe('quantization that nobody stated', () => {
  test('is recognized, and is a match once it is stated or its weights are given', async () => {
    const model = await quantizedLlama(8);
    const trace = await runOf(model);
    const unstated = await diagnoseTrace(trace, 'llama');
    expect(unstated).toMatchObject({ verdict: 'inconclusive', firstDivergence: null, causes: [] });
    expect(unstated.gaps).toEqual([{ what: expect.any(String), next: expect.stringContaining('--weights int8') }]);
    expect((await diagnoseTrace(trace, 'llama', { weights: 'int8' })).verdict).toBe('match');
    expect((await diagnoseTrace(trace, 'llama', { model })).verdict).toBe('match');
    expect((await diagnoseTrace(trace, 'llama', { weights: 'f32', activations: 'none' })).verdict).toBe('diverged');
  });

  test.each([8, 4])('does not hide a fault under %d bits', async (bits) => {
    const trace = await runOf(await quantizedLlama(bits), { layers: { 1: { attention: { scale: 0.4 } } } });
    expect(findingOf(await diagnoseTrace(trace, 'llama'))).toEqual(['attention_output', 1, 'attention-scale']);
  });

  test('is recognized from layer outputs alone, and between two traces', async () => {
    const trace = await runOf(await quantizedLlama(8));
    expect((await diagnoseTrace(keepOnly(trace, /layer_output/), 'llama')).summary).toContain('--weights int8');
    const sides = { candidate: saved(trace), reference: tracePath('llama') };
    expect((await diagnosisOf(sides)).summary).toContain('--weights int8');
    expect((await diagnosisOf({ ...sides, weights: 'int8' })).verdict).toBe('match');
  });

  test.each([undefined, 'int4'])(
    'of the embeddings too, stated as %s, hides no fault in every layer',
    async (weights) => {
      const run = await runOf(await quantizedLlama(4, /proj|embed/), { rope: { pairing: 'adjacent' } });
      const result = await diagnoseTrace(keepOnly(run, /embeddings|layer_output/), 'llama', { weights });
      expect(findingOf(result)).toEqual(['layer_output', 0, 'rope-pairing', 'qk-permutation']);
      expect(result.firstDivergence!.error).toBeGreaterThan(result.firstDivergence!.allowance);
    },
  );

  test('is not the name for an error in one kind of product', async () => {
    const trace = await runOf(await quantizedLlama(6, /down_proj/));
    expect(findingOf(await diagnoseTrace(trace, 'llama'))).toEqual(['ffn_output', 0]);
  });

  test("may be one of llama.cpp's mixes, which hold the embeddings and V more finely than the rest", async () => {
    const model = await quantizedLlama(6, /proj|embed/, /v_proj|embed/);
    const inLlamaCpp = async (patch?: ModelPatch) =>
      diagnoseTrace(claiming(await runOf(model, patch), { runtime: 'llama.cpp', matmulRounding: 'ggml' }), 'llama');
    const sound = await inLlamaCpp();
    expect(sound).toMatchObject({ verdict: 'inconclusive', firstDivergence: null });
    expect(sound.summary).toContain('--model');
    const faulty = await inLlamaCpp({ layers: { 1: { attention: { scale: 0.4 } } } });
    expect(findingOf(faulty)).toEqual(['attention_output', 1, 'attention-scale']);
  });

  test('cannot be stated as an unknown type, or for a model', async () => {
    await expect(diagnoseTrace(await loadTrace('llama'), 'llama', { weights: 'tiny' })).rejects.toThrow('int2 to int8');
    await expect(diagnosisOf({ candidate: 'demo', reference: 'demo', weights: 'int8' })).rejects.toThrow('Leave out');
  });
});

describe('under 4-bit weights whose file is not at hand', () => {
  test('a stage whose noise could hide a fault is unverified, and the file settles it', async () => {
    const model = await quantizedLlama(4);
    const trace = claiming(await runOf(model), { weights: 'int4' });
    const { verdict, stages, gaps, summary } = await diagnoseTrace(trace, 'llama');
    expect(verdict).toBe('inconclusive');
    expect(stages.find(({ name }) => name === 'layers.0.input_norm')!.status).toBe('match');
    const unverified = stages.filter(({ status }) => status === 'unverified');
    expect(unverified.length).toBeGreaterThan(0);
    for (const { bound } of unverified) expect(bound).toBeGreaterThanOrEqual(0.1);
    expect(gaps).toHaveLength(1);
    expect(summary).toContain('--model');
    expect((await diagnoseTrace(trace, 'llama', { model })).verdict).toBe('match');
  });

  test('a scale of 15% is found, at or before its stage, and no cause is made up for it', async () => {
    const trace = await runOf(await quantizedLlama(4), scaled('layers.1.down_proj.weight', 1.15));
    const result = await diagnoseTrace(claiming(trace, { weights: 'Q4_0' }), 'llama');
    expect(findingOf(result)).toEqual(['ffn_output', 1]);
    expect(result.firstDivergence).toMatchObject({ atOrBefore: true, error: expect.closeTo(0.15, 1) });
    expect(result.summary).toContain('at or before ffn_output in layer 1');
    expect(result.unexplained[0].pattern[0]).toMatch(/about 1\.1\d times/);
    expect(result.nextProbe).toBeNull();
  });

  test.each([
    ['a scale of 6%', (logit: number) => 1.06 * logit],
    ['an offset', (logit: number) => logit + 0.2],
  ])('%s shows, though the noise may be larger', async (_, edit) => {
    const trace = change(claiming(await loadTrace('llama'), { weights: 'Q4_0' }), 'logits', edit);
    expect(findingOf(await diagnoseTrace(trace, 'llama'))).toEqual(['logits', null]);
  });

  test('an error of 10% in no direction is no match', async () => {
    const noise = gaussian(512 * 29, 1, 0.1);
    const trace = claiming(await loadTrace('llama'), { weights: 'Q4_0' });
    const result = await diagnoseTrace(
      change(trace, 'logits', (logit, at) => logit * (1 + noise[at])),
      'llama',
    );
    expect(result.verdict).toBe('inconclusive');
    expect(result.stages.filter(({ status }) => status === 'unverified').map(({ name }) => name)).toEqual(['logits']);
  });
});

describe("llama.cpp's own runs", () => {
  const model = fixture('gguf', 'llama-q4_k_m.gguf');
  const logOf = (name: string) => readFileSync(fixture('logs', name), 'utf8');
  const diagnoseLog = (text: string, more = {}) =>
    diagnosisOf({ candidate: fileOf('run.log', text), reference: 'demo', prompt: PROMPT, ...more });

  test('are replayed with their 8-bit inputs, so an error under that rounding shows', async () => {
    const path = fixture('traces', 'llama-q4_k_m.llama-cpp.safetensors');
    const sound = await diagnosisOf({ candidate: path, reference: 'demo', model });
    expect(sound.verdict).toBe('match');
    expect(sound.stages.find(({ name }) => name === 'layers.0.v')!.error).toBeLessThan(1e-4);
    const noise = gaussian(128 * 12, 1, 0.006);
    const trace = structuredClone(await readTraceFile(await fileSource(path)));
    change(trace, 'layers.0.v', (value, at) => value * (1 + noise[at]));
    expect(findingOf(await diagnoseTrace(keepOnly(trace, /norm|\.v/), 'llama', { model }))).toEqual(['v', 0]);
  });

  test("are not held to the CPU's rounding where a kernel does not round", async () => {
    const trace = claiming(await runOf(model), { matmulRounding: 'ggml' });
    expect((await diagnoseTrace(trace, 'llama', { model })).verdict).toBe('match');
  });

  test('may sum in F16 on a GPU, and not on the CPU', async () => {
    const log = logOf('llama-f16-vulkan.log');
    expect((await diagnoseLog(log)).verdict).toBe('match');
    expect((await diagnoseLog(log.replaceAll('Vulkan0#', 'CUDA0#'))).verdict).toBe('match');
    const onCpu = await diagnoseLog(log.replaceAll('Vulkan0#', 'CPU#'), { weights: 'f16' });
    expect(onCpu.verdict).toBe('diverged');
  });

  test('with a 4-bit KV cache are wrong where replaying it moves a token by over 10%', async () => {
    const result = await diagnoseLog(logOf('llama-q4_k_m-q4_0-cache.log'), { model });
    expect(findingOf(result)).toEqual(['attention_output', 0, 'narrow-type']);
    expect(result).toMatchObject({ faultyProbes: [], unexplained: [], firstDivergence: { allowance: 0.1 } });
    expect(result.causes[0].explanation).toContain('the KV cache to 4 bits (Q4_0');
  });

  test('are refused where a log holds two', async () => {
    const log = logOf('llama-f16.log');
    const stdoutOnly = log.replace(/^\d+\.\d\d\.\d{3}\.\d{3} .*\n/gm, '');
    for (const text of [log + log, stdoutOnly + stdoutOnly]) await expect(diagnoseLog(text)).rejects.toThrow('2 runs');
  });
});
