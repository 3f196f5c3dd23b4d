/** @module-tag slow */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { roundToBf16, roundToF16 } from '../../src/core/compute/floats.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import type { DenseRecording } from '../../src/core/trace/trace.ts';
import {
  diagnoseTrace,
  diagnosisOf,
  faultyTrace,
  findingOf,
  keepOnly,
  loadTrace,
  saved,
} from '../support/diagnosis.ts';
import { FAMILIES, fixture, modelPath, PROMPT, tracePath } from '../support/fixtures.ts';
import { fileOf } from '../support/arrays.ts';
import { change } from './edit-trace.ts';

test.each(FAMILIES)("Transformers' own trace matches at every boundary: %s", async (family) => {
  const result = await diagnosisOf({ candidate: tracePath(family), reference: modelPath(family) });
  expect(result).toMatchObject({ verdict: 'match', classification: null, firstDivergence: null, causes: [] });
  expect(result.coverage).toMatchObject({ valueShare: 1, decodeRows: 6 });
  expect(Math.max(...result.stages.map(({ allowance }) => allowance!))).toBeLessThan(5e-5);
});

test.each([roundToF16, roundToBf16])('an F32 run that was saved in a narrower type matches', async (round) => {
  const trace = await loadTrace('gemma3');
  for (const name of trace.recordings.keys()) change(trace, name, round);
  expect((await diagnoseTrace(trace, 'gemma3')).verdict).toBe('match');
});

test('a trace needs nothing but its tokens and one tensor', async () => {
  const bare = { ...keepOnly(await loadTrace('qwen3'), /logits/), metadata: {} };
  expect(await diagnoseTrace(bare, 'qwen3')).toMatchObject({ verdict: 'match', tokens: { status: 'not-compared' } });
  const prompted = await diagnoseTrace(bare, 'qwen3', { prompt: PROMPT });
  expect(prompted).toMatchObject({ verdict: 'match', tokens: { status: 'match' }, coverage: { decodeRows: 6 } });
});

test('one wrong row is found, and its token named', async () => {
  const trace = change(await loadTrace('qwen2'), 'logits', (value, index) =>
    index >> 9 === 7 ? value * 1.0001 : value,
  );
  expect((await diagnoseTrace(trace, 'qwen2')).firstDivergence).toMatchObject({ boundary: 'logits', token: 7 });
});

test('a wrong tensor whose consumers are right is a faulty probe', async () => {
  const trace = change(await loadTrace('llama'), 'layers.1.ffn_output', (value, index) =>
    index >= 25 * 256 ? 0 : value,
  );
  const result = await diagnoseTrace(trace, 'llama');
  expect(result).toMatchObject({ verdict: 'match', faultyProbes: [{ boundary: 'ffn_output', layer: 1, token: 25 }] });
  expect(result.summary).toContain('bad capture');
});

test('a sparse trace gives both causes that it cannot tell apart, and the probe that would', async () => {
  const trace = keepOnly(await faultyTrace('llama', { rope: { pairing: 'adjacent' } }), /layer_output/);
  const result = await diagnoseTrace(trace, 'llama');
  expect(findingOf(result)).toEqual(['layer_output', 0, 'rope-pairing', 'qk-permutation']);
  expect(result.causes[0].indistinguishableFrom).toEqual(['qk-permutation']);
  expect(result.nextProbe?.reason).toContain('q_pre_rope');
  expect(result.coverage).toMatchObject({ boundariesCompared: 3, boundariesInModel: 33 });
});

test('logits alone give a fitted cause', async () => {
  const trace = keepOnly(
    await faultyTrace('qwen2', { rope: { theta: 30_000 } }, { prompt: 'Ada has a green owl', decodeSteps: 0 }),
    /logits/,
  );
  const result = await diagnoseTrace(trace, 'qwen2');
  expect(findingOf(result)).toEqual(['logits', null, 'rope-theta']);
  expect(result.causes[0].patch).toEqual({ model: { rope: { theta: 30_000 } } });
});

test('a trace with no tensors, or with errors that an unstated precision explains, gives no answer', async () => {
  expect((await diagnoseTrace(keepOnly(await loadTrace('llama'), /^$/), 'llama')).verdict).toBe('inconclusive');
  const trace = await faultyTrace('llama', { precision: { kvCache: 'f16' } });
  const result = await diagnoseTrace({ ...trace, metadata: { prompt: PROMPT, promptTokens: 23 } }, 'llama');
  expect(result.verdict).toBe('inconclusive');
  expect(result.summary).toContain('--precision');
});

test('a cause that is only nearly right is not confirmed under a precision that the logits rule out', async () => {
  const faulty = await faultyTrace(
    'llama',
    { weights: { 'layers.1.v_proj.weight': { scale: 0.5 } } },
    { prompt: 'Ada has a red', decodeSteps: 0 },
  );
  const { width } = faulty.recordings.get('embeddings')!;
  // The final norm takes a row's scale out again.
  const nudge = (value: number, index: number) => value * (1 + 0.002 * (-1) ** Math.floor(index / width));
  const nudged = keepOnly(change(faulty, 'layers.1.layer_output', nudge), /embeddings|layer_output|final_norm|logits/);
  const result = await diagnoseTrace({ ...nudged, metadata: {} }, 'llama');
  expect(result.firstDivergence).toMatchObject({ boundary: 'layer_output', layer: 1 });
  expect(result.causes.filter(({ confirmed }) => confirmed)).toEqual([]);
});

test('a log that stops inside the layers is no match, and one of a failed load says why', async () => {
  const log = readFileSync(fixture('logs', 'llama-f16.log'), 'utf8');
  const diagnosed = (text: string) =>
    diagnosisOf({ candidate: fileOf('run.log', Buffer.from(text)), reference: 'demo' });
  const cut = await diagnosed(log.slice(0, log.length / 2));
  expect(cut).toMatchObject({ verdict: 'inconclusive', gaps: [{ next: 'Capture again for the rest.' }] });
  const failed = diagnosed("llama_model_load: error loading model: missing tensor 'output_norm.weight'\n");
  await expect(failed).rejects.toThrow("could not load the model: missing tensor 'output_norm.weight'");
});

test('masked padding is no fault, and a trace of another model is refused', async () => {
  const maskedFrom = async (first: number) =>
    diagnoseTrace(
      change(await loadTrace('llama'), 'logits', (value, index) => (index % 512 >= first ? -Infinity : value)),
      'llama',
    );
  expect((await maskedFrom(500)).verdict).toBe('match');
  expect(findingOf(await maskedFrom(450))).toEqual(['logits', null, 'vocab-padding']);
  await expect(diagnoseTrace(await loadTrace('gemma3'), 'llama')).rejects.toThrow('not a run of');
});

test("llama.cpp's and Doppler's own sampled dumps match, and say how little they cover", async () => {
  const log = await diagnosisOf({ candidate: fixture('logs', 'llama-f16.log'), reference: 'demo', prompt: PROMPT });
  expect(log).toMatchObject({ verdict: 'match', tokens: { status: 'match' } });
  expect(log.coverage.valueShare).toBeLessThan(0.02);
  const candidate = fixture('logs', 'gemma3.doppler-boundaries.json');
  const capture = await diagnosisOf({ candidate, reference: modelPath('gemma3'), prompt: 'the sky is' });
  expect(capture).toMatchObject({ verdict: 'match', tokens: { status: 'not-compared' } });
});

test('repetition-penalty: a penalty that the runtime does not claim', async () => {
  const trace = await faultyTrace('qwen2', {}, { sampling: { ...GREEDY, repetitionPenalty: 5 } });
  expect((await diagnoseTrace(trace, 'qwen2')).verdict).toBe('match');
  const result = await diagnoseTrace({ ...trace, metadata: { ...trace.metadata, sampling: GREEDY } }, 'qwen2');
  expect(findingOf(result)).toEqual(['sampling', null, 'repetition-penalty']);
  expect(
    (await faultyTrace('qwen2', {}, { sampling: { ...GREEDY, ...result.causes[0].patch.inference!.sampling } })).tokens,
  ).toEqual(trace.tokens);
});

test('sampler: tokens that the claimed settings cannot give', async () => {
  const trace = await faultyTrace('gpt2', {}, { sampling: { ...GREEDY, temperature: 4, seed: 3 } });
  expect((await diagnoseTrace(trace, 'gpt2')).verdict).toBe('match');
  for (const sampling of [GREEDY, { temperature: 4, topK: 2 }]) {
    const result = await diagnoseTrace({ ...trace, metadata: { ...trace.metadata, sampling } }, 'gpt2');
    expect(findingOf(result)).toEqual(['sampling', null, 'sampler']);
  }
});

test('stop-tokens: going on past EOS, and stopping at an ordinary token', async () => {
  const prompt = `${PROMPT} Kai waved to Ada from the bridge`;
  const endless = await diagnoseTrace(await faultyTrace('llama', { eosTokenIds: [] }, { prompt }), 'llama');
  expect(findingOf(endless)).toEqual(['sampling', null, 'stop-tokens']);
  const early = await diagnoseTrace(await faultyTrace('llama', { eosTokenIds: [17] }, { prompt }), 'llama');
  expect(early.causes[0].explanation).toContain('stops at "."');
  expect((await diagnoseTrace(await faultyTrace('llama', {}, { prompt }), 'llama')).verdict).toBe('match');
});

test('vocab-padding: a padding entry is sampled', async () => {
  const trace = await faultyTrace('llama', {}, { decodeSteps: 0 });
  const { rows, values } = trace.recordings.get('logits') as DenseRecording;
  const padded = Float32Array.from({ length: rows.length * 520 }, (_, at) =>
    at % 520 < 512 ? values[Math.floor(at / 520) * 512 + (at % 520)] : 99,
  );
  trace.recordings.set('logits', { kind: 'dense', rows, width: 520, values: padded });
  trace.metadata.nextToken = 512;
  expect(findingOf(await diagnoseTrace(trace, 'llama'))).toEqual(['sampling', null, 'vocab-padding']);
});

test.each([
  ['qwen2', {}, [undefined, undefined]],
  ['qwen2', { precision: { activations: 'f16' } }, [undefined, undefined]],
  ['qwen3', { rope: { theta: 10_000 } }, ['q_post_rope', 0, 'rope-theta']],
  ['llama', { layers: { 1: { rope: { pairing: 'adjacent' } } } }, ['q_post_rope', 1, 'rope-pairing']],
  ['gemma3', { embeddingScale: 1 }, ['embeddings', null, 'embedding-scale']],
  ['llama', { tokenizer: { bos: 'twice' } }, ['tokens', null, 'bos-doubled']],
  ['gpt2', { layers: { 1: { ffn: { activation: 'relu' } } } }, ['ffn_output', 1]],
])('two traces are compared with no model: %s with %j', async (family, patch, finding) => {
  const result = await diagnosisOf({
    candidate: saved(await faultyTrace(family, patch)),
    reference: tracePath(family),
  });
  expect(findingOf(result)).toEqual(finding);
  expect(result.verdict).toBe(finding[0] ? 'diverged' : 'match');
  expect(result.coverage.untestedCauses.includes('activation')).toBe(finding[0] !== undefined);
});

test('a model is diagnosed against a reference trace, whether the fault is in its run or in its files', async () => {
  const runtimeConfig = { model: { ffn: { activation: 'relu' } } };
  const inRun = await diagnosisOf({ candidate: 'demo', reference: tracePath('llama'), runtimeConfig });
  expect([...findingOf(inRun), inRun.classification]).toEqual(['ffn_output', 0, 'activation', 'numerics']);

  const reference = saved(await faultyTrace('llama', { rope: { theta: 250_000 } }));
  const inFiles = await diagnosisOf({ candidate: 'demo', reference });
  expect([...findingOf(inFiles), inFiles.classification]).toEqual(['q_post_rope', 0, 'rope-theta', 'artifact']);
  expect(inFiles.causes[0].explanation).toContain('base 500,000; the source says 250,000');
  expect((await diagnosisOf({ candidate: 'demo', reference, runtimeConfig: inFiles.causes[0].fixPatch })).verdict).toBe(
    'match',
  );
  expect(
    (await diagnosisOf({ candidate: fixture('gguf', 'llama-q4_k_m.gguf'), reference: tracePath('llama') })).verdict,
  ).toBe('match');
});

test('a reference trace with NaN is refused', async () => {
  const reference = saved(change(await loadTrace('gpt2'), 'final_norm', () => NaN));
  await expect(diagnosisOf({ candidate: tracePath('gpt2'), reference })).rejects.toThrow('cannot be trusted');
});
