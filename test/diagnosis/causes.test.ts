/** @module-tag slow */
// Forms of fault beyond those of planted.test.ts, and each kind of fix. Our own patches plant them.
import { expect, test } from 'vitest';
import { DEMOS } from '../../src/core/diagnosis/demos.ts';
import { mergePatch } from '../../src/core/formats/json.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import { diagnose } from '../../src/main/diagnosis/run-diagnosis.ts';
import { editedModel } from '../support/artifacts.ts';
import { diagnosisOf, findingOf, faultyTrace, saved } from '../support/diagnosis.ts';
import { modelPath } from '../support/fixtures.ts';
import { worstRow } from '../support/recordings.ts';

const PROMPT = 'Ada has a green owl.<|im_end|> On day 12 they met Kai at the';
const inLayer = (layer: number, settings: object) => ({ layers: { [layer]: settings } });
const inDecode = (attention: object) => ({ decode: { attention } });

const FAULTS: [
  cause: string,
  family: string,
  patch: ModelPatch,
  boundary: string,
  layer: number | null,
  says: string,
][] = [
  ['bos-missing', 'gemma3', { tokenizer: { bos: 'none' } }, 'tokens', null, '<bos>'],
  ['bos-doubled', 'qwen2', { tokenizer: { bos: 'once', bosId: 0 } }, 'tokens', null, 'has none'],
  ['tokenizer-rules', 'qwen2', { tokenizer: { leadingSpace: 'add' } }, 'tokens', null, 'space'],
  [
    'weight-transposed',
    'gpt2',
    { weights: { 'layers.1.up_proj.weight': { transpose: true } } },
    'ffn_output',
    1,
    '1024 x 256',
  ],
  [
    'dtype-misread',
    'llama',
    { weights: { 'final_norm.weight': { reinterpret: { stored: 'BF16', as: 'F16' } } } },
    'final_norm',
    null,
    'read as F16',
  ],
  [
    'quant-layout',
    'llama',
    { weights: { 'layers.0.o_proj.weight': { misread: 'nibbles-interleaved' } } },
    'attention_output',
    0,
    'neighbouring',
  ],
  [
    'weight-corrupt',
    'llama',
    { weights: { 'layers.1.v_proj.weight': { set: [{ row: 5, column: 9, value: 40 }] } } },
    'v',
    1,
    '[5, 9] is 40',
  ],
  [
    'norm-offset',
    'gemma3',
    inLayer(4, { norms: { post_ffn_norm: { weightOffset: 0 } } }),
    'layer_output',
    4,
    'post_feedforward_layernorm',
  ],
  ['norm-skipped', 'qwen3', inLayer(1, { norms: { k_norm: { skip: true } } }), 'k_pre_rope', 1, 'k_norm'],
  ['rope-theta', 'qwen2', { queryRope: { theta: 10_000 } }, 'q_post_rope', 0, 'queries alone'],
  [
    'rope-scaling',
    'qwen2',
    { rope: { scaling: { type: 'yarn', factor: 4, originalMaxPositions: 512 } } },
    'q_post_rope',
    0,
    'yarn scaling by 4',
  ],
  ['position-offset', 'qwen2', { decode: { keyRope: { positions: { offset: 700 } } } }, 'k_post_rope', 0, 'i + 700'],
  ['position-offset', 'gpt2', { learnedPositions: { offset: 78 } }, 'embeddings', null, 'i + 78'],
  ['attention-scale', 'qwen3', { prefill: { attention: { scale: 0.1 } } }, 'attention_output', 0, 'prefill only'],
  ['causal-mask', 'gpt2', { attention: { lookahead: 1 } }, 'attention_output', 0, 'off by 1'],
  ['sliding-window', 'gemma3', { attention: { window: 'none' } }, 'attention_output', 0, 'the last 16'],
  ['kv-cache', 'qwen2', inDecode({ firstKey: 3 }), 'attention_output', 0, 'first 3'],
  ['kv-cache', 'qwen2', inDecode({ cache: { ownSlotEmpty: true } }), 'attention_output', 0, 'before writing'],
  ['kv-cache', 'llama', inDecode({ cache: { unrotated: 'earlier' } }), 'attention_output', 0, 'before RoPE'],
  ['kv-cache', 'gpt2', inDecode({ cache: { readsUpTo: 64 } }), 'attention_output', 0, '64 slots'],
  ['softcap', 'llama', { attention: { softcap: 17 } }, 'attention_output', 0, 'capped at 17'],
  ['output-head', 'llama', { tiedHead: true }, 'logits', null, 'embedding table'],
  ['vocab-padding', 'qwen2', { logitFill: { from: 448, value: 0 } }, 'logits', null, '448 to 511'],
];

test.each(FAULTS)('%s in %s is found, reproduced and mended: %j', async (id, family, model, boundary, layer, says) => {
  const request = {
    candidate: modelPath(family),
    reference: modelPath(family),
    prompt: PROMPT,
    decodeSteps: 2,
    engine: 'cpu' as const,
  };
  const planted = await diagnose({ ...request, runtimeConfig: { model } });
  expect(findingOf(planted.result)).toEqual([boundary, layer, id]);
  expect(planted.result.unexplained).toEqual([]);
  const [{ explanation, patch, fixPatch }] = planted.result.causes;
  expect(explanation).toContain(says);

  const reproduced = await diagnose({ ...request, runtimeConfig: patch });
  expect(worstRow(reproduced.traces.candidate.recordings, planted.traces.candidate.recordings).error).toBeLessThan(
    1e-4,
  );
  expect((await diagnosisOf({ ...request, runtimeConfig: mergePatch({ model }, fixPatch) })).verdict).toBe('match');
});

test('chat-template: the difference is quoted, and the patch renders the same text', async () => {
  const chatTemplate = "{% for m in messages %}<|im_start|>{{ m['role'] }} {{ m['content'] }}<|im_end|>\n{% endfor %}";
  const request = {
    candidate: modelPath('qwen2'),
    reference: modelPath('qwen2'),
    prompt: 'Ada has "an" owl',
    chat: true,
  };
  const result = await diagnosisOf({ ...request, runtimeConfig: { model: { tokenizer: { chatTemplate } } } });
  expect(findingOf(result)).toEqual(['tokens', null, 'chat-template']);
  expect(result.classification).toBe('tokenization');
  const again = await diagnosisOf({ ...request, runtimeConfig: result.causes[0].patch });
  expect(again.tokens.candidate).toEqual(result.tokens.candidate);
  expect((await diagnosisOf(request)).verdict).toBe('match');
});

test.each([
  ['ffn_output', 'mlp.down_proj', 2 ** 19, { precision: { activations: 'f16' } }],
  ['layer_output', 'mlp.down_proj', 2 ** 12, { norms: { all: { squaresInF16: 'each' } } }],
  ['attention_output', 'self_attn.q_norm', 2 ** 16, { attention: { scoresInF16: 'all' } }],
])('f16-overflow at %s, in a model that is sound in F32', async (boundary, weight, factor, model) => {
  const large = await editedModel('gemma3', (tensors) => {
    const { data } = tensors.get(`model.layers.3.${weight}.weight`)!;
    data.set(data.map((value) => value * factor));
  });
  const request = { candidate: large, reference: large, prompt: PROMPT, decodeSteps: 1 };
  const result = await diagnosisOf({ ...request, runtimeConfig: { model } });
  expect(findingOf(result)).toEqual([boundary, 3, 'f16-overflow']);
  const mended = await diagnosisOf({ ...request, runtimeConfig: mergePatch({ model }, result.causes[0].fixPatch) });
  expect(mended.verdict).toBe('match');
  if (boundary === 'ffn_output')
    expect(mended.headroom.find(({ ratio }) => ratio < 1)?.name).toBe('layers.3.ffn_output');
});

test('a match that nearly overflows says so, but only in F16', async () => {
  const large = await editedModel('llama', (tensors) => {
    const { data } = tensors.get('model.layers.2.mlp.down_proj.weight')!;
    data.set(data.map((value) => value * 2 ** 14));
  });
  const request = { candidate: large, reference: large, prompt: PROMPT, decodeSteps: 1 };
  const inF16 = await diagnosisOf({ ...request, runtimeConfig: { model: { precision: { activations: 'f16' } } } });
  expect(inF16.verdict).toBe('match');
  expect(inF16.warnings[0]).toMatch(/may overflow in F16.*layers\.2\.\w+ reaches [\d,]+, which is \d+% of the most/);
  const inF32 = await diagnosisOf(request);
  expect(inF32.headroom).not.toEqual([]);
  expect(inF32.warnings).toEqual([]);
});

test.each([
  ['column 255', { first: 255, end: 256 }],
  ['column 0', { first: 0, end: 1 }],
  ['column 101', { first: 101, end: 102 }],
])('a norm whose sum of squares leaves out %s', async (columns, range) => {
  const model = { stages: { input_norm: { terms: { factor: 0, range } } } };
  const result = await diagnosisOf({ candidate: 'demo', reference: 'demo', prompt: PROMPT, runtimeConfig: { model } });
  expect(findingOf(result)).toEqual(['input_norm', 0, 'sum-terms']);
  expect(result.causes[0].explanation).toContain(`leaves out 1 of its 256 columns: ${columns}. It fits every layer.`);
});

test('a step that is unexplained in one layer gets no chance lead from a later one', async () => {
  const model = { stages: { input_norm: { terms: { factor: 0.1, range: { first: 254, end: 255 } } } } };
  const result = await diagnosisOf({ candidate: 'demo', reference: 'demo', runtimeConfig: { model } });
  expect(result.firstDivergence).toMatchObject({ boundary: 'input_norm', layer: 0 });
  expect(result.causes.filter(({ id, confirmed }) => confirmed || id !== 'sum-terms')).toEqual([]);
});

test('after one cause the walk carries on, and finds the next', async () => {
  const result = await diagnosisOf(DEMOS.find(({ id }) => id === 'two-faults')!.request);
  expect(findingOf(result)).toEqual(['input_norm', 0, 'norm-epsilon', 'activation']);
  expect(result.causes[1].layers).toEqual([2]);
});

test('two faults in one stage are both found', async () => {
  const model = { attention: { scale: 0.11, kvMapping: 'remainder' } };
  const result = await diagnosisOf({ candidate: 'demo', reference: 'demo', prompt: PROMPT, runtimeConfig: { model } });
  expect(findingOf(result)).toEqual(['attention_output', 0, 'gqa-mapping', 'attention-scale']);
});

test('a fault that no cause describes is described, and nothing is confirmed', async () => {
  const model = { weights: { 'layers.1.down_proj.weight': { scale: 0.5 } } };
  const result = await diagnosisOf({ candidate: 'demo', reference: 'demo', prompt: PROMPT, runtimeConfig: { model } });
  expect(findingOf(result)).toEqual(['ffn_output', 1]);
  expect(result.unexplained[0].pattern).toContain('The values are about 0.5 times what they should be.');
  const runtimeConfig = mergePatch({ model }, result.nextProbe!.patch);
  const probed = await diagnosisOf({ candidate: 'demo', reference: 'demo', prompt: PROMPT, runtimeConfig });
  expect(probed.stages.find(({ name }) => name === 'layers.1.ffn_activation')?.status).toBe('match');
});

test.each([
  [{ layers: { 7: {} } }, 'layers are 0 to 2'],
  [{ weights: { 'layers.0.o.weight': { transpose: true } } }, 'no weight "layers.0.o.weight"'],
  [{ rope: { scaling: { type: 'linear' } } }, 'needs "factor"'],
  [{ norms: { q_norm: { epsilon: 1 } } }, 'no such norm'],
  [{ pooling: 'mean' }, 'it sets pooling, which is for a model that Transformers runs'],
])('a patch that does not fit the model is refused: %j', async (model, message) => {
  await expect(diagnosisOf({ candidate: 'demo', reference: 'demo', runtimeConfig: { model } })).rejects.toThrow(
    message,
  );
});

test("f16-overflow where only a product's operand is cast, and NaN says nothing of the precision", async () => {
  const large = await editedModel('llama', (tensors) => {
    const { data } = tensors.get('model.layers.0.mlp.up_proj.weight')!;
    data.set(data.map((value) => value * 2 ** 19));
  });
  const cast = { ffn_output: { reads: { ffn_activation: { round: { type: 'F16' as const } } } } };
  const request = { prompt: 'Ada has a red', decodeSteps: 0, finerSteps: ['ffn_activation'] };
  const trace = await faultyTrace(large, { layers: { 0: { stages: cast } } }, request);
  const result = await diagnosisOf({ candidate: saved(trace), reference: large });
  expect(findingOf(result)).toEqual(['ffn_output', 0, 'f16-overflow']);
  expect(result.warnings.join()).not.toContain('bf16');
});
