/** @module-tag slow */
import { expect, test } from 'vitest';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { importTrace, proposeNameMap } from '../../src/core/importers/import-trace.ts';
import { COMMON_STEPS } from '../../src/core/model/graph/steps.ts';
import type { ModelPatch } from '../../src/core/model/patch/schema.ts';
import type { Trace } from '../../src/core/trace/trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, folderOf, npyBytes, npyFolder, type TestArray } from '../support/arrays.ts';
import { diagnosisOf, faultyTrace, findingOf, loadTrace, valuesOf } from '../support/diagnosis.ts';
import { arraysOf, noise, npzOf, RESIDUAL_STREAM, stepsUnder } from '../support/dumps.ts';
import { modelPath } from '../support/fixtures.ts';

const prefill = (family: string, patch: ModelPatch) =>
  faultyTrace(family, patch, { prompt: 'Ada has a red owl. Ben has', decodeSteps: 0 });
const mapOf = async (path: string, family: string) =>
  (await proposeNameMap(await locate(path), { model: await openModel(modelPath(family)) }))!.map;
const diagnosed = (candidate: string, family: string) => diagnosisOf({ candidate, reference: modelPath(family) });

/** Names that say nothing but the layer. */
const LETTERS = {
  tokens: 'ids',
  embeddings: 'e',
  ...Object.fromEntries(
    Object.keys(COMMON_STEPS)
      .slice(1, -2)
      .map((boundary, index) => [boundary, `${'abcdgijmnp'[index]}{N}`]),
  ),
  final_norm: 'y',
  logits: 'z',
};
const FAULTS: [string, ModelPatch][] = [
  ['llama', { attention: { kvMapping: 'remainder' } }],
  ['qwen2', { rope: { pairing: 'adjacent' } }],
  ['qwen3', { norms: { k_norm: { skip: true } } }],
  ['gemma3', { embeddingScale: 1 }],
  ['gpt2', { weights: { 'layers.1.o_proj.weight': { transpose: true } } }],
  ['llama', { layers: { 1: { norms: { input_norm: { skip: true } } } } }],
];

test.for(FAULTS)('places every tensor of %s under %j, whatever it is called', async ([family, patch]) => {
  const trace = await prefill(family, patch);
  for (const names of [LETTERS, { tokens: 'inp', embeddings: 'start', layer_output: 't{N}', final_norm: 'z' }]) {
    const steps = stepsUnder(trace, names);
    expect(await mapOf(npyFolder(arraysOf(trace, steps)), family)).toEqual(steps);
  }
});

test("another model's hidden states begin with embeddings, by which it is refused", async () => {
  const tokens = [5, 60, 7, 80];
  const { hiddenSize, layerCount } = (await openModel(modelPath('llama'))).spec;
  const { data } = noise(layerCount + 1, 1, tokens.length, hiddenSize);
  const dump = npzOf({
    input_ids: { shape: [1, tokens.length], data: Int32Array.from(tokens) },
    hidden_states: { shape: [layerCount + 1, 1, tokens.length, hiddenSize], data },
  });
  await expect(diagnosed(dump, 'llama')).rejects.toThrow('not a run of');
});

test('places tensors that have only their order, as np.savez numbers them', async () => {
  const trace = await prefill('qwen2', { rope: { theta: 100 } });
  const steps = Object.fromEntries(Object.values(stepsUnder(trace, LETTERS)).map((step, at) => [`arr_${at}`, step]));
  expect(await mapOf(npzOf(arraysOf(trace, steps)), 'qwen2')).toEqual(steps);
});

test('finds the cause where every layer that was saved is wrong', async () => {
  const trace = await prefill(...FAULTS[0]);
  const result = await diagnosed(npyFolder(arraysOf(trace, stepsUnder(trace, RESIDUAL_STREAM))), 'llama');
  expect(findingOf(result)).toEqual(['layer_output', 0, 'gqa-mapping']);
  expect(result.warnings).toContainEqual(expect.stringMatching(/neighbours.* b0_res as layers.0.layer_output/));
});

test('finds a wrong final norm, under a name of its own and as the last of the hidden states', async () => {
  const trace = await prefill('gemma3', { finalNorm: { weightOffset: 0 } });
  const own = stepsUnder(trace, { ...RESIDUAL_STREAM, final_norm: 'fin' });
  const states = Object.values(own).filter((step) => step !== 'tokens' && step !== 'layers.5.layer_output');
  const asTransformers = Object.fromEntries(states.map((step, index) => [`hidden_states_${index}`, step]));
  for (const steps of [own, { input_ids: 'tokens', ...asTransformers }]) {
    const result = await diagnosed(npzOf(arraysOf(trace, steps)), 'gemma3');
    expect(findingOf(result)).toEqual(['final_norm', null, 'norm-offset']);
  }
});

test('a copy of the last layer is a skipped norm only where its name or the logits say so', async () => {
  const trace = await prefill('llama', { finalNorm: { skip: true } });
  const dumpOf = (names: object) => npzOf(arraysOf(trace, stepsUnder(trace, { ...RESIDUAL_STREAM, ...names })));
  expect(await mapOf(dumpOf({ final_norm: 'lnf' }), 'llama')).toMatchObject({ lnf: 'final_norm' });
  expect(await mapOf(dumpOf({ final_norm: 'y', logits: 'z' }), 'llama')).toMatchObject({ y: 'final_norm' });
  expect((await diagnosed(dumpOf({ final_norm: 'y' }), 'llama')).verdict).toBe('inconclusive');
});

test('hidden states that end before the final norm match only with the logits that show it was applied', async () => {
  const trace = await loadTrace('llama');
  const states = ['embeddings', ...[0, 1, 2].map((layer) => `layers.${layer}.layer_output`)];
  const steps = { ids: 'tokens', ...Object.fromEntries(states.map((step, index) => [`hidden_states_${index}`, step])) };
  const doubtful = npzOf(arraysOf(trace, steps));
  const { verdict, gaps } = await diagnosed(doubtful, 'llama');
  expect([verdict, ...gaps.map(({ next }) => next)]).toEqual([
    'inconclusive',
    expect.stringMatching(/^Save the logits/),
  ]);
  // The editor must not offer the last layer's output either, which would match.
  const { tensors } = (await proposeNameMap(await locate(doubtful), { model: await openModel('demo') }))!;
  expect(tensors.at(-1)).toMatchObject({ placement: null, isSure: false });
  expect((await diagnosed(npzOf(arraysOf(trace, { ...steps, logits: 'logits' })), 'llama')).verdict).toBe('match');
});

test('two dumps of hidden states are compared without a model, if they have the same names and shapes', async () => {
  const states = ['embeddings', 'layers.0.layer_output', 'layers.1.layer_output', 'final_norm'];
  const dumpOf = (trace: Trace, stem = 'hidden_states') =>
    npzOf(arraysOf(trace, { ids: 'tokens', ...Object.fromEntries(states.map((step, at) => [`${stem}.${at}`, step])) }));
  const sound = await prefill('llama', {});
  const reference = dumpOf(sound);
  expect((await diagnosisOf({ candidate: dumpOf(sound), reference })).verdict).toBe('match');
  const wrong = await diagnosisOf({ candidate: dumpOf(await prefill(...FAULTS[5])), reference });
  expect(findingOf(wrong)).toEqual(['layer_output', 1]);
  await expect(diagnosisOf({ candidate: dumpOf(sound, 'x'), reference })).rejects.toThrow(
    '"hidden_states.0":"embeddings"',
  );
});

/** Transformers' own run of the tiny Llama, as its residual stream and these. */
async function soundDumpWith(extras: (trace: Trace, tokenCount: number) => Record<string, TestArray>) {
  const trace = await loadTrace('llama');
  const steps = stepsUnder(trace, { ...RESIDUAL_STREAM, logits: 'z' });
  return npzOf({ ...arraysOf(trace, steps), ...extras(trace, trace.tokens!.length) });
}

test('tensors that are no step raise no alarm in a sound run, and forbid a match', async () => {
  const candidate = await soundDumpWith((trace, count) => ({
    junk: noise(count, 256),
    summary: { shape: [256], data: valuesOf(trace, 'final_norm').slice(0, 256) },
    ...Object.fromEntries([0, 1, 2].map((layer) => [`attn${layer}`, noise(count, 256)])),
  }));
  const { verdict, summary, firstDivergence } = await diagnosed(candidate, 'llama');
  expect([verdict, firstDivergence]).toEqual(['inconclusive', null]);
  expect(summary).toContain('junk, summary, attn0, attn1, attn2');
});

test('a boundary that this model does not have forbids a match', async () => {
  const candidate = await soundDumpWith(() => ({ pooled: noise(1, 256) }));
  const { verdict, summary } = await diagnosed(candidate, 'llama');
  expect(verdict).toBe('inconclusive');
  expect(summary).toContain('pooled');
});

test('activations that are stored as integers are not taken for IDs', async () => {
  const candidate = await soundDumpWith((_, count) => ({
    acc: { shape: [count, 256], data: new Int32Array(count * 256) },
  }));
  expect((await diagnosed(candidate, 'llama')).verdict).toBe('inconclusive');
});

test('copies, probabilities, labels and masks leave a sound run a match', async () => {
  const candidate = await soundDumpWith((trace, count) => {
    const weights = valuesOf(trace, 'logits').slice(-512).map(Math.exp);
    const total = weights.reduce((sum, weight) => sum + weight);
    return {
      ...arraysOf(trace, { b1_in: 'layers.0.layer_output', labels: 'tokens' }),
      last: { shape: [512], data: valuesOf(trace, 'logits').slice(-512) },
      p: { shape: [512], data: weights.map((weight) => weight / total) },
      causal_mask: { shape: [count, count], data: new Float32Array(count ** 2) },
      loss: { shape: [1], data: Float32Array.of(2.5) },
    };
  });
  expect((await diagnosed(candidate, 'llama')).verdict).toBe('match');
});

test('a trace file with a tensor under another name is placed like a dump', async () => {
  const trace = await prefill('llama', { finalNorm: { weightOffset: 1 } });
  const arrays = arraysOf(trace, {
    tokens: 'tokens',
    'layers.2.layer_output': 'layers.2.layer_output',
    lnf: 'final_norm',
  });
  const tensors = Object.entries(arrays).map(([name, array]) => ({
    name,
    dtype: name === 'tokens' ? 'I32' : 'F32',
    ...array,
  }));
  const file = fileOf('run.safetensors', writeSafetensors(tensors, { format: 'faultline-trace/1' }));
  expect(findingOf(await diagnosed(file, 'llama'))).toEqual(['final_norm', null, 'norm-offset']);
});

test.for([
  ['<u2', 'bf16'],
  ['<i2', 'bf16'],
  ['<V2', 'bf16'],
  ['<u2', 'f16'],
])('reads an .npy of %s that holds the bits of %s, beside 16-bit token IDs', async ([type, precision]) => {
  const trace = await loadTrace('llama');
  const bitsOf = (values: Float32Array) =>
    precision === 'f16'
      ? Float16Array.from(values)
      : Uint16Array.from(new Uint32Array(values.slice().buffer), (bits) => (bits + 0x8000) >>> 16);
  const file = (descr: string, shape: number[], data: any) => {
    const bytes = npyBytes({ shape, data });
    bytes.write(descr, bytes.indexOf('<f4'), 'latin1');
    return bytes;
  };
  const { ids, ...floats } = arraysOf(trace, stepsUnder(trace, { ...RESIDUAL_STREAM, logits: 'z' }));
  const folder = folderOf({
    'ids.npy': file('<u2', ids.shape, Uint16Array.from(ids.data)),
    ...Object.fromEntries(
      Object.entries(floats).map(([name, { shape, data }]) => [`${name}.npy`, file(type, shape, bitsOf(data as any))]),
    ),
  });
  const read = (await importTrace(await locate(folder), { model: await openModel('demo') }))!;
  expect([read.tokens, read.metadata.precision, read.recordings.size]).toEqual([trace.tokens, precision, 5]);
  expect((await diagnosed(folder, 'llama')).verdict).toBe('match');
});
