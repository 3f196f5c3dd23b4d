import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { misplacement } from '../../src/core/importers/dump/check-map.ts';
import { importTrace, proposeNameMap, type ImportOptions } from '../../src/core/importers/import-trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, npyBytes, npyFolder, transformersRun, type TestArray } from '../support/arrays.ts';
import { fixture, modelPath } from '../support/fixtures.ts';

const model = await openModel('demo');
const { trace: truth, dense, array } = await transformersRun('llama');
const T = truth.tokens!.length;
const read = async (path: string, options: ImportOptions = { model }) =>
  (await importTrace(await locate(path), options))!;
const renamed = (steps: Record<string, string>) =>
  Object.fromEntries(Object.entries(steps).map(([name, step]) => [name, array(step)]));
const recordingsOf = (...steps: string[]) =>
  new Map(steps.filter((step) => step !== 'tokens').map((step) => [step, dense(step)]));
const spoiled = ({ shape, data }: TestArray) => ({
  shape,
  data: data.map((value, index) => value * (1 + 0.3 * Math.sin(index))),
});

const HOOKS = {
  input_ids: 'tokens',
  'model.embed_tokens': 'embeddings',
  'model.layers.1.self_attn.k_proj': 'layers.1.k_pre_rope',
  'model.layers.1.self_attn': 'layers.1.attention_output',
  'model.layers.1.post_attention_layernorm': 'layers.1.ffn_input',
  'model.layers.1': 'layers.1.layer_output',
  lm_head: 'logits',
};

test('knows the names of forward hooks without a model, in a folder, an .npz and a safetensors file', async () => {
  const arrays = Object.entries(renamed(HOOKS));
  const npz = zipSync(Object.fromEntries(arrays.map(([name, values]) => [`${name}.npy`, npyBytes(values)])));
  const safetensors = writeSafetensors(
    arrays.map(([name, { shape, data }]) => ({
      name,
      shape: [1, ...shape],
      data,
      dtype: name === 'input_ids' ? 'I32' : 'F32',
    })),
  );
  for (const path of [npyFolder(renamed(HOOKS)), fileOf('a', npz), fileOf('b', safetensors)]) {
    expect(await read(path, {})).toMatchObject({
      tokens: truth.tokens,
      recordings: recordingsOf(...Object.values(HOOKS)),
    });
  }
});

test("does not take Gemma's post_attention_layernorm for the FFN's input", async () => {
  const folder = npyFolder(
    renamed({
      'layers.0.post_attention_layernorm': 'logits',
      'layers.0.pre_feedforward_layernorm': 'layers.0.ffn_input',
    }),
  );
  expect((await proposeNameMap(await locate(folder)))!.map).toEqual({
    'layers.0.pre_feedforward_layernorm': 'layers.0.ffn_input',
  });
});

test('knows meaningless names by their values, and faulty tensors by their sound siblings', async () => {
  const steps = {
    x: 'tokens',
    h0: 'embeddings',
    a1: 'layers.0.q_post_rope',
    a2: 'layers.1.q_post_rope',
    b1: 'layers.0.ffn_output',
    b3: 'layers.2.ffn_output',
    z: 'logits',
  };
  const arrays = renamed(steps);
  const mask = { shape: [T], data: new Int32Array(T).fill(1) };
  const folder = npyFolder({ ...arrays, mask, a2: spoiled(arrays.a2), b3: spoiled(arrays.b3), z: spoiled(arrays.z) });
  expect((await proposeNameMap(await locate(folder), { model }))!.map).toEqual(steps);
});

test('places hidden_states, whose last entry is the final norm, and layers counted from one', async () => {
  const steps = {
    tokens: 'tokens',
    hidden_states_0: 'embeddings',
    hidden_states_2: 'layers.1.layer_output',
    hidden_states_3: 'final_norm',
    'layer1.mlp': 'layers.0.ffn_output',
  };
  expect((await read(npyFolder(renamed(steps)))).recordings).toEqual(recordingsOf(...Object.values(steps)));
});

test('takes stacked hidden states apart, and finds their tokens from the embeddings', async () => {
  const steps = ['embeddings', 'layers.0.layer_output', 'layers.1.layer_output', 'final_norm'];
  const data = Float32Array.from(steps.flatMap((step) => [...dense(step).values]));
  const { map } = (await proposeNameMap(await locate(npyFolder({ states: { shape: [4, 1, T, 256], data } })), {
    model,
  }))!;
  expect(map).toEqual(Object.fromEntries(steps.map((step, index) => [`states[${index}]`, step])));
});

test('sets aside a tensor that it cannot place, until a name map speaks for it', async () => {
  const noise = { shape: [T, 128], data: new Float32Array(T * 128).map((_, index) => Math.sin(index ** 2)) };
  const folder = npyFolder({ tokens: array('tokens'), early: array('embeddings'), late: noise });
  const { recordings, metadata } = await read(folder);
  expect([...recordings.keys()]).toEqual(['embeddings']);
  expect(metadata.setAside).toEqual([
    { what: expect.stringContaining('late'), next: expect.stringContaining('{"late":') },
  ]);
  // Our own map, handed back, does not leave the tensor out.
  const { map } = (await proposeNameMap(await locate(folder), { model }))!;
  expect((await read(folder, { model, nameMap: map })).metadata.setAside).toHaveLength(1);

  const misspelt = await read(folder, { model, nameMap: { ltae: 'layers.1.v' } });
  expect(misspelt.metadata.setAside).toHaveLength(1);
  expect(misspelt.metadata.notes).toContainEqual(expect.stringContaining('has ltae, which'));
  const placed = await read(folder, { model, nameMap: { late: 'layers.1.v' } });
  expect([[...placed.recordings.keys()], placed.metadata.setAside]).toEqual([['embeddings', 'layers.1.v'], undefined]);
  const leftOut = (await read(folder, { model, nameMap: { late: null } })).metadata;
  expect([leftOut.setAside, leftOut.notes!.at(-1)]).toEqual([undefined, 'The name map leaves out late.']);

  await expect(read(npyFolder({ tokens: array('tokens'), late: noise }))).rejects.toMatchObject({
    code: 'name-map-needed',
  });
});

test('undoes head-major layout and adjacent pairs, and places single rows', async () => {
  const { values } = dense('layers.0.k_post_rope');
  const data = values.map((_, index) => {
    const [head, token, dim] = [Math.floor(index / (T * 64)), Math.floor(index / 64) % T, index % 64];
    return values[token * 128 + head * 64 + (dim >> 1) + (dim % 2) * 32];
  });
  const row = { shape: [256], data: new Float32Array(256) };
  const folder = npyFolder({ tokens: array('tokens'), k1: { shape: [1, 2, T, 64], data }, last: row, first: row });
  const placement = { step: 'layers.0.k_post_rope', pairing: 'adjacent' };
  expect((await proposeNameMap(await locate(folder), { model }))!.map.k1).toEqual(placement);

  const nameMap = {
    'k{N}': { ...placement, step: 'layers.{N-1}.k_post_rope' },
    last: 'final_norm',
    first: { step: 'embeddings', firstRow: 0 },
  };
  const { recordings } = await read(folder, { nameMap });
  expect(recordings.get('layers.0.k_post_rope')).toEqual(dense('layers.0.k_post_rope'));
  expect([recordings.get('final_norm')!.rows, recordings.get('embeddings')!.rows]).toEqual([[T - 1], [0]]);
});

test.for([
  [[1], 'must be an object'],
  [{ a: 'layers.0.query' }, 'q_pre_rope'],
  [{ a: { step: 'logits', order: 1 } }, 'only step, pairing'],
  [{ a: 'logits', b: 'logits' }, 'both "a" and "b"'],
  [{ a: { step: 'logits', firstRow: 5 } }, 'does not fit'],
] as const)('says what is wrong with the map %j', async ([nameMap, message]) => {
  await expect(read(npyFolder(renamed({ a: 'logits', b: 'logits' })), { nameMap })).rejects.toThrow(message);
});

test('the proposal says where a name map cannot be right, before any run', async () => {
  const steps = { tokens: 'tokens', a: 'layers.0.v', b: 'embeddings', c: 'final_norm', d: 'layers.1.v', e: 'logits' };
  const vocabSize = model.spec.vocabSize;
  const padded = { shape: [T, vocabSize + 8], data: new Float32Array(T * (vocabSize + 8)) };
  const dump = await locate(npyFolder({ ...renamed(steps), e: padded }));
  async function problemsOf(nameMap: object) {
    const { tensors, limits } = (await proposeNameMap(dump, { model, nameMap: { ...steps, ...nameMap } }))!;
    return tensors.flatMap((tensor) => {
      const problem = tensor.placement && misplacement(tensor, tensor.placement, limits);
      return problem ? `${tensor.name}: ${problem}` : [];
    });
  }
  expect(await problemsOf({})).toEqual([]);
  const nameMap = {
    a: 'layers.0.ffn_output',
    b: 'layers.3.layer_output',
    c: { step: 'final_norm', firstRow: 1 },
    d: 'logits',
    e: null,
  };
  expect(await problemsOf(nameMap)).toEqual([
    expect.stringMatching(/^a: It is 128 wide, and layers.0.ffn_output is 256 wide/),
    expect.stringMatching(/^b: .* has only 3 layers/),
    expect.stringMatching(/^c: .* does not fit final_norm/),
    expect.stringMatching(/^d: It is 128 wide, and logits is/),
  ]);
});

test("never takes a model's file for a trace", async () => {
  const weights = readFileSync(join(modelPath('gpt2'), 'model.safetensors'));
  const paths = [
    ...['', 'config.json', 'tokenizer.json', 'model-00003-of-00003.safetensors'].map((name) =>
      join(modelPath('qwen2'), name),
    ),
    ...['', 'manifest.json', 'shard_00001.bin'].map((name) => fixture('rdrr', 'gemma3-q4k', name)),
    fixture('gguf', 'gpt2-q4_0.gguf'),
    fileOf('run.trace.safetensors', weights),
    fileOf('cut.safetensors', weights.subarray(0, 100)),
    npyFolder(renamed({ 'layers.0.mlp.weight': 'logits' })),
  ];
  for (const path of paths) expect(await importTrace(await locate(path), { model }), path).toBeNull();
});
