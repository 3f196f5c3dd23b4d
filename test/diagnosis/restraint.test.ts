/** @module-tag slow */
// Where several mistakes give the same values, or chance could, no one of them is confirmed.
import { describe, expect, test } from 'vitest';
import { bf16ToF32, f32ToF16 } from '../../src/core/compute/floats.ts';
import { keepTokens } from '../../src/core/trace/rows.ts';
import type { Trace } from '../../src/core/trace/trace.ts';
import { editedModel, gaussian } from '../support/artifacts.ts';
import { diagnoseTrace, diagnosisOf, faultyTrace, findingOf, keepOnly, valuesOf } from '../support/diagnosis.ts';
import { fixture, PROMPT } from '../support/fixtures.ts';
import { editJson } from '../support/variants.ts';
import { change, claiming, quantizedLlama } from './edit-trace.ts';

const zeroed = (...names: string[]) => ({
  weights: Object.fromEntries(names.map((name) => [`layers.1.${name}.weight`, { scale: 0 }])),
});
const SHORT = { prompt: 'Ada has a green owl', decodeSteps: 0 };
const AROUND_THE_FFN = /layer_output|ffn_input/;
const shortRun = (patch = {}) => faultyTrace('llama', patch, SHORT);

describe('a branch that adds nothing', () => {
  test.each([
    ['The FFN of layer 1', zeroed('down_proj')],
    ['The whole of layer 1', zeroed('o_proj', 'down_proj')],
  ])('is described, and given no cause: %s', async (subject, patch) => {
    const result = await diagnoseTrace(keepOnly(await shortRun(patch), /layer_output/), 'llama');
    expect(findingOf(result)).toEqual(['layer_output', 1]);
    expect(result.summary).toContain(`${subject} adds nothing: it is skipped, or its weights are zero or misread.`);
  });

  test("keeps its cause where the candidate's file holds that very mistake", async () => {
    const model = await editedModel('llama', (tensors) => {
      const { data } = tensors.get('model.layers.1.mlp.down_proj.weight')!;
      data.set(data.map((value) => bf16ToF32(f32ToF16(value))));
    });
    const trace = keepOnly(await faultyTrace(model, {}, SHORT), AROUND_THE_FFN);
    const [cause] = (await diagnoseTrace(trace, 'llama', { model })).causes;
    expect(cause).toMatchObject({ id: 'dtype-misread', confirmed: true, layer: 1 });
    expect(cause.explanation).toContain('down_proj');
  });
});

test('a projection of zeros may be a skipped one', async () => {
  const { causes } = await diagnoseTrace(await shortRun(zeroed('v_proj')), 'llama');
  expect(causes[0].explanation).toContain('All of self_attn.v_proj is zero, or the stage is skipped.');
});

function lastLogits(trace: Trace): Trace {
  const logits = trace.recordings.get('logits')!;
  return { ...trace, recordings: new Map([['logits', keepTokens(logits, (token) => token === logits.rows.at(-1))!]]) };
}

describe('one row of logits', () => {
  test('proves a cause that reproduces it exactly', async () => {
    const trace = lastLogits(await shortRun({ rope: { pairing: 'adjacent' } }));
    expect(findingOf(await diagnoseTrace(trace, 'llama'))).toContain('rope-pairing');
  });

  // Transformers in BF16 with 4-bit weights. Some RoPE base removes most of this row's error.
  test('of a correct quantized run proves none by chance, and is not cleared by its own error', async () => {
    const candidate = fixture('logs', 'llama-int4-last-logits.npz');
    const result = await diagnosisOf({ candidate, reference: 'demo' });
    expect(result).toMatchObject({ verdict: 'inconclusive', causes: [] });
    expect(result.summary).toContain('too little was recorded');
  });
});

describe('logits that the sampler has worked on', () => {
  const sparseRun = async () => keepOnly(await shortRun(), /2\.layer_output|logits/);

  test('are known to be divided by a temperature', async () => {
    const result = await diagnoseTrace(
      change(await sparseRun(), 'logits', (logit) => logit / 0.7),
      'llama',
    );
    expect(result).toMatchObject({ verdict: 'diverged', causes: [], nextProbe: null });
    expect(result.summary).toContain('the right logits divided by 0.7: a temperature');
  });

  test('are known to be log-probabilities', async () => {
    const trace = lastLogits(await sparseRun());
    const logTotal = Math.log(valuesOf(trace, 'logits').reduce((sum, logit) => sum + Math.exp(logit), 0));
    const result = await diagnoseTrace(
      change(trace, 'logits', (logit) => logit - logTotal),
      'llama',
    );
    expect(result.summary).toContain('These are log-probabilities');
  });
});

test('a bias that only the file has is named, and its fix drops it', async () => {
  const candidate = await editedModel('llama', (tensors) => {
    for (const [name, { shape }] of [...tensors].filter(([name]) => name.includes('self_attn'))) {
      const data = gaussian(shape[0], 1, name.includes('1.self_attn.v_proj') ? 0.5 : 0);
      tensors.set(name.replace('weight', 'bias'), { shape: [shape[0]], data });
    }
  });
  editJson(`${candidate}/config.json`, (config) => (config.attention_bias = true));
  const request = { candidate, reference: 'demo', prompt: PROMPT, decodeSteps: 0 };
  const result = await diagnosisOf(request);
  expect(findingOf(result)).toEqual(['v', 1, 'weight-corrupt']);
  expect(result.causes[0].explanation).toContain(
    'The file holds self_attn.v_proj.bias, which the source does not have',
  );
  expect((await diagnosisOf({ ...request, runtimeConfig: result.causes[0].fixPatch })).verdict).toBe('match');
});

describe('a llama.cpp run, given another quantization than it loaded,', () => {
  const model = fixture('gguf', 'llama-q4_k_m.gguf');

  test('is refused where the embeddings show it', async () => {
    const request = { candidate: fixture('logs', 'llama-f16.log'), reference: 'demo', prompt: PROMPT, model };
    await expect(diagnosisOf(request)).rejects.toThrow('did not load llama-q4_k_m.gguf');
  });

  test('is inconclusive where only the products do', async () => {
    const trace = claiming(await shortRun(), { runtime: 'llama.cpp', matmulRounding: 'ggml' });
    const rounded = await quantizedLlama(4);
    const result = await diagnoseTrace(trace, 'llama', { model: rounded });
    expect(result).toMatchObject({ verdict: 'inconclusive', firstDivergence: null });
    expect(result.summary).toContain('another quantization');
  });
});

test('keys that decode steps miss are named even where 4-bit noise lets a window fit too', async () => {
  const request = { prompt: 'Ada has a green owl. On day 12 they met Kai at the bridge.', decodeSteps: 3 };
  const trace = await faultyTrace(await quantizedLlama(4), { decode: { attention: { firstKey: 5 } } }, request);
  const result = await diagnoseTrace(claiming(trace, { weights: 'Q4_0' }), 'llama');
  expect(findingOf(result)).toEqual(expect.arrayContaining(['attention_output', 0, 'kv-cache']));
});
