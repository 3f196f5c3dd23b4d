/** @module-tag slow */
// What a result says to do follows from its verdict, and from what its runtime can give.
import { expect, test } from 'vitest';
import { diagnosisText } from '../../src/cli/text/diagnosis.ts';
import { editedModel } from '../support/artifacts.ts';
import {
  diagnoseTrace,
  diagnosisOf,
  faultyTrace,
  findingOf,
  keepOnly,
  loadTrace,
  saved,
} from '../support/diagnosis.ts';
import { fixture, modelPath, PROMPT, tracePath } from '../support/fixtures.ts';
import { change, claiming } from './edit-trace.ts';

const QUANTIZED = fixture('gguf', 'llama-q4_k_m.gguf');

test('where to look is the runtime for a fault in the run, and the converter for one in the files', async () => {
  const runtimeConfig = { model: { weights: { 'layers.0.q_proj.weight': { transpose: true } } } };
  const inRun = await diagnosisOf({ candidate: 'demo', reference: 'demo', prompt: PROMPT, runtimeConfig });
  expect(inRun.causes[0]).toMatchObject({ id: 'weight-transposed', livesIn: expect.not.stringMatching(/converter/) });

  const candidate = await editedModel('llama', (tensors) => {
    const { data } = tensors.get('model.layers.0.self_attn.q_proj.weight')!;
    data.set(data.map((_, at) => data[(at % 256) * 256 + (at >> 8)]));
  });
  const inFiles = await diagnosisOf({ candidate, reference: 'demo', prompt: PROMPT });
  expect(inFiles.causes[0]).toMatchObject({
    id: 'weight-transposed',
    livesIn: expect.stringMatching(/^The converter/),
  });
});

test('an F16 control is asked for only where the quantized path could be to blame', async () => {
  const controlFor = async (model: object) =>
    (await diagnosisOf({ candidate: QUANTIZED, reference: 'demo', prompt: PROMPT, runtimeConfig: { model } })).control;
  expect((await controlFor({ rope: { theta: 10_000 } })).explanation).toBeNull();
  const scaled = { weights: { 'layers.1.down_proj.weight': { scale: 0.5 } } };
  expect((await controlFor(scaled)).explanation).toMatch(/F16 control.*--outtype f16/);
});

test('decode steps and runtime patches are asked only of a runtime that has them', async () => {
  const log = await diagnosisOf({ candidate: fixture('logs', 'llama-f16.log'), reference: 'demo', prompt: PROMPT });
  expect(log).toMatchObject({ verdict: 'match', nextProbe: null });
  const prefill = await faultyTrace('llama', {}, { decodeSteps: 0 });
  expect((await diagnoseTrace(prefill, 'llama')).nextProbe!.patch).toHaveProperty('shared');
  const foreign = await diagnoseTrace(claiming(prefill, { runtime: 'a port' }), 'llama');
  expect(foreign.nextProbe).toEqual({ reason: expect.stringContaining('decode steps'), patch: {} });
});

test('--model is never advised to a candidate that is a model', async () => {
  const reference = saved(change(await loadTrace('llama'), 'logits', (logit, at) => (at % 7 ? logit : 0)));
  const result = await diagnosisOf({ candidate: 'demo', reference });
  expect(result.verdict).toBe('diverged');
  expect(JSON.stringify(result)).not.toContain('--model');
});

test('a match without its prompt says that tokenization was not checked, and that BOS is missing', async () => {
  const trace = await faultyTrace('llama', { tokenizer: { bos: 'none' } });
  const { verdict, summary } = await diagnoseTrace(claiming(trace, { prompt: undefined }), 'llama');
  expect(verdict).toBe('match');
  expect(summary).toMatch(/Tokenization was not checked.*--prompt.*do not begin with BOS/);
});

test('token IDs alone vouch for no tensor', async () => {
  const wrong = await faultyTrace('llama', { attention: { kvMapping: 'first' }, rope: { pairing: 'adjacent' } });
  const result = await diagnoseTrace(keepOnly(wrong, /^$/), 'llama');
  expect(result.firstDivergence).toMatchObject({ boundary: 'sampling', atOrBefore: true });
  expect(result.causes.filter(({ confirmed }) => confirmed)).toEqual([]);
  expect(diagnosisText(result, { verbose: true })).not.toContain('Every recorded tensor is right');
});

test('a verdict on the logits alone says that it is about the output', async () => {
  const logits = keepOnly(await loadTrace('llama'), /logits/);
  expect((await diagnoseTrace(logits, 'llama')).summary).toMatch(/output matches.*says nothing of its layers/);
  const capped = await faultyTrace('llama', { logitSoftcap: 10 }, { prompt: 'Ada has a', decodeSteps: 0 });
  const wrong = await diagnoseTrace(keepOnly(capped, /logits/), 'llama');
  expect(wrong.summary).toContain('output diverges from the reference, at or before logits');
});

test('between two traces, a fault in the keys is not laid on the queries too', async () => {
  const candidate = saved(await faultyTrace('llama', { keyRope: { rotaryDim: 0 } }));
  const result = await diagnosisOf({ candidate, reference: tracePath('llama') });
  expect(findingOf(result).slice(0, 2)).toEqual(['k_post_rope', 0]);
  expect(Object.keys(result.causes[0].patch.model!)).toEqual(['keyRope']);
});

test('a possible cause is never one that makes the error worse', async () => {
  // A norm without its square root divides by the mean square.
  const trace = await loadTrace('llama');
  const embeddings = trace.recordings.get('embeddings') as any;
  const sizeOf = (row: number) => Math.hypot(...embeddings.values.subarray(row * 256, (row + 1) * 256)) / 16;
  change(trace, 'layers.0.input_norm', (value, at) => value / sizeOf(at >> 8));
  const { causes, verdict } = await diagnoseTrace(keepOnly(trace, /embeddings|0\.input_norm/), 'llama');
  expect(verdict).toBe('diverged');
  expect(causes.filter(({ proof }) => proof.after >= proof.before)).toEqual([]);
});

test('evidence that was set aside forbids a match', async () => {
  const gap = { what: 'x7 was not placed.', next: 'Name it.' };
  const aside = claiming(await loadTrace('llama'), { setAside: [gap] });
  expect(await diagnoseTrace(aside, 'llama')).toMatchObject({ verdict: 'inconclusive', gaps: [gap] });
  const between = await diagnosisOf({ candidate: saved(aside), reference: tracePath('llama') });
  expect(between.verdict).toBe('inconclusive');

  const gpt2 = await loadTrace('gpt2');
  gpt2.recordings.set('layers.0.q_post_rope', gpt2.recordings.get('layers.0.q_pre_rope')!);
  expect((await diagnoseTrace(gpt2, 'gpt2')).summary).toMatch(/^No answer.*q_post_rope.*no such stage/);
});

test('a run of another model of the same shape is refused, and a wrong lookup is not', async () => {
  const log = { candidate: fixture('logs', 'llama-f16.log'), reference: modelPath('qwen2') };
  await expect(diagnosisOf(log)).rejects.toThrow('different models');
  await expect(diagnoseTrace(await loadTrace('llama'), 'qwen2')).rejects.toThrow('different models');
  const shuffled = await editedModel('llama', (tensors) => tensors.get('model.embed_tokens.weight')!.data.reverse());
  const trace = await faultyTrace(shuffled, {});
  expect(findingOf(await diagnoseTrace(trace, 'llama'))).toEqual(['embeddings', null]);
});
