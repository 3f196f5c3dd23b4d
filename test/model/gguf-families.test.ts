import { pickedColumns } from '../../src/core/model/weights/views.ts';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { StoredTensor } from '../../src/core/formats/artifact.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { FAMILIES } from '../../src/core/model/families/index.ts';
import { settingsOf } from '../../src/core/model/graph/read-settings.ts';
import { inspectModel } from '../../src/core/model/inspect-model.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { fileSource, locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { errorsOf } from '../support/artifacts.ts';
import { FAMILY_FIXTURES, familyGguf, familyPath, familyTrace } from '../support/families.ts';
import { fixture, temporaryFolder } from '../support/fixtures.ts';
import { editedGguf } from '../support/gguf.ts';
import { recordRun, worstRow } from '../support/recordings.ts';
import { copyOf, editJson, readJson } from '../support/variants.ts';

const CONVERTED = FAMILY_FIXTURES.filter((name) => existsSync(familyGguf(name)));
const CHANGES = readJson(fixture('families', 'gguf', 'changes.json'));
const open = async (path: string) => openArtifact(await locate(path));

/** The checkpoint that the GGUF was made from. */
function sourceOf(name: string) {
  if (!CHANGES[name]) return familyPath(name);
  const folder = copyOf(familyPath(name));
  editJson(join(folder, 'config.json'), (config) => Object.assign(config, CHANGES[name]));
  return folder;
}

async function traceOf(name: string) {
  if (!CHANGES[name]) return familyTrace(name);
  return readTraceFile(await fileSource(fixture('families', 'gguf', `${name}.trace.safetensors`)));
}

/** `changes` are to keys without their architecture. */
async function changed(name: string, changes: Record<string, any>, pick?: (tensors: StoredTensor[]) => StoredTensor[]) {
  const architecture = ((await open(familyGguf(name))) as any).metadata.get('general.architecture');
  const keys = Object.entries(changes).map(([key, value]) => [`${architecture}.${key}`, value]);
  return editedGguf(familyGguf(name), Object.fromEntries(keys), pick);
}

/** A copy of the GGUF, in which `edit` has been at one tensor's bytes. */
async function withBytes(name: string, tensor: string, edit: (bytes: Buffer) => void) {
  const [{ offset, size }] = (await open(familyGguf(name))).tensors.get(tensor)!.spans;
  const [file, path] = [readFileSync(familyGguf(name)), join(temporaryFolder(), 'edited.gguf')];
  edit(file.subarray(offset, offset + size));
  writeFileSync(path, file);
  return path;
}

async function findingsOf(request: { path: string; against?: string }) {
  return (await runCheck(request)).findings.filter(({ code }) => code !== 'unverified-conversion');
}

const floatsOf = (bytes: Buffer) => new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
const alsoAs = (name: string, more: string) => (tensors: StoredTensor[]) => [
  ...tensors,
  { ...tensors.find((tensor) => tensor.name === name)!, name: more },
];

describe.each(CONVERTED)("llama.cpp's GGUF of %s", (name) => {
  test("gives Transformers' trace", async () => {
    const [model, trace] = [await openModel(familyGguf(name)), await traceOf(name)];
    const recordings = await recordRun(createCpuEngine(model), trace.tokens!, trace.metadata.promptTokens!);
    // F16 holds all but the smallest of the source's BF16 weights exactly.
    const worst = worstRow(recordings, trace.recordings);
    expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
  });

  test('has nothing to find: against its source, or in the source', async () => {
    expect(await findingsOf({ path: familyGguf(name), against: sourceOf(name) })).toEqual([]);
    expect(await findingsOf({ path: familyPath(name) })).toEqual([]);
  });
});

test('every family with a checkpoint here has a GGUF, and convert refuses it by name', async () => {
  const familiesOf = (paths: string[]) => Promise.all(paths.map(async (path) => (await openModel(path)).spec.family));
  const families = await familiesOf(CONVERTED.map(familyGguf));
  expect(new Set(families)).toEqual(new Set(await familiesOf(FAMILY_FIXTURES.map(familyPath))));
  for (const { name } of FAMILIES.filter((family) => families.includes(family.name))) {
    const [source, out] = [familyPath(CONVERTED[families.indexOf(name)]), join(temporaryFolder(), 'out')];
    for (const to of ['gguf', 'rdrr'] as const) {
      await expect(runConvert({ source, to, type: 'f16', out })).rejects.toThrow(`is a ${name} model`);
    }
    expect(readdirSync(dirname(out))).toEqual([]);
  }
});

describe('check --against names', () => {
  const messagesOf = async (path: string, against: string) =>
    errorsOf(await runCheck({ path, against })).map(({ message }) => message);

  test.for([
    ['mixtral', /^sliding_window is absent in every layer, but 6/],
    ['phi3', /^sliding_window is absent in every layer, but 9/],
    ['smollm3', /^rope\.rotaryDim \(no_rope_layers\) is 8 in layer 1, but 0/],
    ['deepseek-v3-lite', /^rope\.pairing \(rope_interleave\) is adjacent in every layer, but half/],
  ] as const)('what llama.cpp loses of %s', async ([name, message]) => {
    expect(await messagesOf(familyGguf(name), familyPath(name))).toEqual([expect.stringMatching(message)]);
  });

  test('an expert in the place of another', async () => {
    const path = await withBytes('qwen3-moe', 'blk.1.ffn_up_exps.weight', (bytes) => {
      const size = bytes.length / 8;
      bytes.copyWithin(2 * size, 5 * size, 6 * size);
    });
    expect(await messagesOf(path, familyPath('qwen3-moe'))).toEqual([
      expect.stringContaining(
        "ffn_up_exps.weight (expert 2) is swapped: it holds the source's model.layers.1.mlp.experts.5.up_proj.weight",
      ),
    ]);
  });

  test.for([
    ['qwen3-5', 'blk.0.ssm_conv1d.weight', 4, 'linear_attn.conv1d.weight'],
    ['lfm2', 'blk.0.shortconv.conv.weight', 3, 'conv.conv.weight'],
  ] as const)('a reversed convolution in %s', async ([name, tensor, taps, source]) => {
    const path = await withBytes(name, tensor, (bytes) => {
      const values = floatsOf(bytes);
      for (let first = 0; first < values.length; first += taps) values.subarray(first, first + taps).reverse();
    });
    expect(await messagesOf(path, familyPath(name))).toEqual([
      expect.stringContaining(`${tensor} is reversed: each row is that of the source's model.layers.0.${source}`),
    ]);
  });

  test('a decay of the wrong sign', async () => {
    const path = await withBytes('qwen3-5', 'blk.0.ssm_a', (bytes) =>
      floatsOf(bytes).forEach((value, at, all) => (all[at] = -value)),
    );
    expect(await messagesOf(path, familyPath('qwen3-5'))).toEqual([expect.stringMatching(/A_log.*-exp/)]);
  });

  test.for([
    ['expert_used_count', 2, 'router.topK (num_experts_per_tok) is 2 in layer 1, but 3'],
    ['expert_gating_func', undefined, 'router.scoring (scoring_func) is softmax in layer 1, but sigmoid'],
    ['expert_weights_norm', undefined, 'router.normalize (norm_topk_prob) is false in layer 1, but true'],
    ['expert_weights_scale', undefined, 'router.scale (routed_scaling_factor) is 1 in layer 1, but 2.5'],
  ] as const)('a router whose %s is %s', async ([key, value, message]) => {
    const path = await changed('deepseek-v3', { [key]: value });
    expect(await messagesOf(path, sourceOf('deepseek-v3'))).toEqual([expect.stringContaining(message)]);
  });
});

describe('as in llama.cpp', () => {
  const layersOf = async (path: string) => settingsOf((await inspectModel(await open(path))).spec!).layers;

  test("a lost key gets its default, and not Transformers'", async () => {
    const [granite] = await layersOf(
      await changed('granite', { 'attention.scale': undefined, residual_scale: undefined }),
    );
    expect(granite).toMatchObject({ attention: { scale: 8 ** -0.5 }, residualScale: 1 });
    const [gptOss] = await layersOf(
      await changed('gpt-oss-mxfp4', { 'rope.scaling.type': undefined, 'rope.scaling.factor': undefined }),
    );
    expect(gptOss.rope!.scaling).toEqual({ type: 'none' });
    const smollm3 = await layersOf(await changed('smollm3', { block_count: 5 }));
    expect(smollm3.map(({ rope }) => rope!.rotaryDim)).toEqual([8, 8, 8, 0, 8]);
  });

  test.for([
    ['qwen3-moe', 'expert_count'],
    ['granite', 'logit_scale'],
    ['qwen3-5', 'ssm.conv_kernel'],
    ['deepseek-v3', 'attention.kv_lora_rank'],
    ['gemma4', 'attention.sliding_window_pattern'],
  ])('%s cannot do without %s', async ([name, key]) => {
    await expect(openModel(await changed(name, { [key]: undefined }))).rejects.toThrow(
      `.${key} in edited.gguf is missing`,
    );
  });

  test('layers that predict further tokens, and the unused matrices of shared layers, are passed over', async () => {
    const withSpare = alsoAs('blk.1.attn_norm.weight', 'blk.2.nextn.enorm.weight');
    const spare = await changed('qwen3-5', { block_count: 3, nextn_predict_layers: 1 }, withSpare);
    expect((await openModel(spare)).spec).toEqual((await openModel(familyGguf('qwen3-5'))).spec);
    const shared = await changed('gemma4', {}, alsoAs('blk.0.attn_k.weight', 'blk.2.attn_k.weight'));
    expect((await openModel(shared)).weights.has('layers.2.k_proj.weight')).toBe(false);
    await expect(openModel(await changed('qwen3-5', {}, withSpare))).rejects.toThrow('holds blk.2.nextn.enorm.weight');
  });

  test("an early DeepSeek file has its keys' and values' matrices in one, and a head's sizes under the usual keys", async () => {
    const { tensors: source } = await open(familyPath('deepseek-v3'));
    const joined = [0, 1].map((layer) => ({
      ...source.get(`model.layers.${layer}.self_attn.kv_b_proj.weight`)!,
      name: `blk.${layer}.attn_kv_b.weight`,
    }));
    const keys = {
      'attention.key_length': 24,
      'attention.value_length': 8,
      'attention.key_length_mla': undefined,
      'attention.value_length_mla': undefined,
    };
    const path = await changed('deepseek-v3', keys, (tensors) => [
      ...tensors.filter(({ name }) => !/attn_[kv]_b/.test(name)),
      ...joined,
    ]);
    expect(await findingsOf({ path, against: sourceOf('deepseek-v3') })).toEqual([]);
  });

  test('a DeepSeek V2 needs no selection bias', async () => {
    const withoutBias = (tensors: StoredTensor[]) => tensors.filter(({ name }) => !name.includes('exp_probs_b'));
    const path = await changed('deepseek-v3', { expert_gating_func: undefined }, withoutBias);
    expect(await findingsOf({ path })).toEqual([]);
  });
});

test.for<[string, string, unknown]>([
  ['qwen3-moe', 'expert_group_count', 2],
  ['olmo2', 'attention.sliding_window', 8],
  ['deepseek-v3', 'attention.temperature_scale', 1],
  ['lfm2', 'feed_forward_length', [64, 96]],
  ['gemma4', 'attention.head_count_kv', [2, 2, 1, 2]],
  ['qwen3-5', 'rope.dimension_sections', [4, 0, 0, 0]],
])('%s with another %s is refused by name, and not called damaged', async ([name, key, value]) => {
  expect(await inspectModel(await open(await changed(name, { [key]: value })))).toMatchObject({
    skipped: { code: 'unsupported-setting', message: expect.stringContaining(`.${key} to`) },
    findings: [],
  });
});

test('heads that are smaller than a block of their type change places all the same', async () => {
  const matrix = (await openModel(fixture('gguf', 'llama-q4_k_m.gguf'))).weights.get('layers.0.down_proj.weight')!;
  const stored = await matrix.readRows(3, 2);
  for (const run of [128, 256]) {
    const moved = pickedColumns(matrix, run, (column) => column ^ run);
    expect(moved.packedType).toBe(run === 256 ? matrix.packedType : 'F32');
    expect(await moved.readRows(3, 2)).toEqual(stored.map((_, at) => stored[at ^ run]));
  }
});
