import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import type { DenseRecording } from '../../src/core/trace/trace.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { familyPath } from '../support/families.ts';
import { modelPath, PROMPT, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { harness, useFreshHome } from '../support/harness.ts';

useFreshHome();

const debugWith = (debug: object, request = {}) => harness('debug', { request, patch: { shared: { debug } } });

test("probes and tokens equal Transformers', and the run is measured, reported and kept", async () => {
  const truth = await readTraceFile(await fileSource(tracePath('llama')));
  const promptLength = truth.metadata.promptTokens!;
  const probes = [
    { id: 'keys', stage: 'k_post_rope', layers: [1], tokens: [-1, promptLength + 1], dims: [0, 33] },
    { stage: 'layer_out', tokens: [2] },
  ];
  const request = {
    modelUrl: pathToFileURL(modelPath('llama')).href,
    inferenceInput: { prompt: PROMPT, maxTokens: 3 },
  };
  const result = await debugWith({ probes }, request);

  const { metrics } = result;
  expect([...metrics!.promptTokenIds, ...metrics!.generatedTokenIds]).toEqual(truth.tokens!.slice(0, promptLength + 3));
  expect(result.probes.map(({ id, name, token }) => `${id} ${name} ${token}`).slice(0, 4)).toEqual([
    `keys layers.1.k_post_rope ${promptLength - 1}`,
    `keys layers.1.k_post_rope ${promptLength + 1}`,
    'layer_out layers.0.layer_output 2',
    'layer_out layers.1.layer_output 2',
  ]);
  for (const { name, token, dims, values } of result.probes) {
    const expected = truth.recordings.get(name) as DenseRecording;
    expect(values).toEqual(dims.map((dim) => expect.closeTo(expected.values[token * expected.width + dim], 3)));
  }

  expect(metrics!.prefillTokensPerSecTtft).toBeCloseTo((1000 * promptLength) / metrics!.firstTokenMs);
  expect(metrics!.decodeTokensPerSec).toBeCloseTo(2000 / metrics!.decodeMs);
  expect(metrics!.gpu === null).toBe(!result.deviceInfo!.hasTimestampQuery);
  expect(result.memoryStats!.kvCache.seqLen).toBe(promptLength + 2);
  expect(JSON.parse(readFileSync(result.reportInfo.path, 'utf8')).result.output).toBe(result.output);
  expect(openHistory().getRun(result.runId)).toMatchObject({ kind: 'debug', verdict: 'complete' });
});

test('a trace keeps to its categories, layers and steps', async () => {
  const { trace, tracePath: saved } = await debugWith({
    trace: { enabled: true, categories: ['ffn', 'kv', 'sample'], layers: [1], maxDecodeSteps: 1 },
  });
  const names = ['ffn_input', 'ffn_output', 'layer_output', 'k_post_rope', 'v'].map((step) => `layers.1.${step}`);
  expect(trace.map(({ step, name }) => [step, name])).toEqual(
    [0, 1].flatMap((step) => [...names, 'sampling'].map((name) => [step, name])),
  );
  const { tokens, recordings } = await readTraceFile(await fileSource(saved!));
  expect(trace.filter(({ name }) => name === 'layers.1.v').map(({ shape }) => shape![0])).toEqual([
    tokens!.length - 1,
    tokens!.length,
  ]);
  expect(recordings.get('logits')!.rows).toHaveLength(tokens!.length);
});

test('tracing and the decode loop leave the tokens alone, and a seed fixes them', async () => {
  const tokensOf = async (patch: object, request = {}) => (await harness('debug', { patch, request })).metrics!;
  const plain = await tokensOf({});
  const decodeLoop = { batchSize: 2 };
  const traced = await tokensOf(
    { inference: { session: { decodeLoop } } },
    { runtimeProfile: 'profiles/verbose-trace' },
  );
  expect(traced.generatedTokenIds).toEqual(plain.generatedTokenIds);
  expect([plain.batching.readbacks, traced.batching.readbacks]).toEqual([2, 1]);

  const sampled = async (seed: number) =>
    (await tokensOf({ inference: { sampling: { temperature: 9, seed } } })).generatedTokenIds;
  const first = await sampled(1);
  expect(await sampled(1)).toEqual(first);
  expect(await sampled(2)).not.toEqual(first);
});

test('a hybrid with experts is probed at its own steps, and says that it was not batched', async () => {
  const modelId = temporaryFolder();
  cpSync(familyPath('qwen3-5-moe'), modelId, { recursive: true });
  cpSync(join(modelPath('qwen2'), 'tokenizer.json'), join(modelId, 'tokenizer.json'));
  const probes = [{ stage: 'recurrence_output' }, { stage: 'expert_weights' }];
  const {
    probes: readings,
    metrics,
    memoryStats,
    warnings,
  } = await harness('debug', {
    // Its vocabulary ends before the letters.
    request: { modelId, inferenceInput: { prompt: '1+2', maxTokens: 3 } },
    patch: { shared: { debug: { probes } }, inference: { session: { decodeLoop: { batchSize: 4 } } } },
  });
  expect(readings.map(({ name }) => name)).toEqual([
    'layers.0.recurrence_output',
    'layers.0.expert_weights',
    'layers.1.expert_weights',
  ]);
  expect(metrics!.batching.batchSize).toBe(1);
  // Two steps, each with two routers and a token.
  expect(metrics!.batching.readbacks).toBeGreaterThanOrEqual(6);
  expect(memoryStats!.experts!.uploads).toBeGreaterThan(0);
  expect(warnings).toEqual([expect.stringContaining('was not batched')]);
});

test('a probe that cannot be read says so', async () => {
  await expect(debugWith({ probes: [{ stage: 'v', layers: [9] }] })).rejects.toThrow(/names layer 9/);
  await expect(debugWith({ probes: [{ stage: 'v', dims: [9999] }] })).rejects.toThrow(/names dim 9999/);
  const { warnings } = await debugWith(
    { probes: [{ stage: 'q_post_rope' }, { stage: 'v', tokens: [500] }] },
    { modelId: modelPath('gpt2') },
  );
  expect(warnings).toEqual([expect.stringContaining('has no q_post_rope'), expect.stringContaining('token 500')]);
});

test.each([
  ['debug', { request: { modelId: undefined } }, /names no model/],
  ['debug', { request: { modelID: 'demo' } }, /"request\.modelId"/],
  ['debug', { request: { intent: 'explore' } }, /Unknown intent/],
  ['debug', { request: { intent: 'verify' } }, /the command is debug/],
  ['debug', { run: { surface: 'gpu' } }, /run\.surface/],
  ['bench', { request: { runtimeProfile: 'profiles/verbose-trace' } }, /serves debug and verify/],
  ['bench', { request: { workload: 'kernels' } }, /inference workload alone/],
  ['bench', { run: { bench: { baseline: 'none-such' } } }, /no baseline "none-such"/],
] as const)('%s refuses %j', async (command, options, message) => {
  await expect(harness(command, options)).rejects.toThrow(message);
});
