import { familyGguf } from '../../support/families.ts';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeGgufHeader, type GgufField } from '../../../src/core/convert/gguf/header.ts';
import type { GgufArtifact } from '../../../src/core/formats/artifact.ts';
import { openArtifact } from '../../../src/core/formats/open-artifact.ts';
import { importTrace } from '../../../src/core/importers/import-trace.ts';
import { loadTokenizer } from '../../../src/core/model/tokenizer/load-tokenizer.ts';
import { SPLIT_RULES } from '../../../src/core/model/tokenizer/split-rules.ts';
import { createCpuEngine } from '../../../src/core/reference/cpu-engine.ts';
import { GREEDY } from '../../../src/core/runtime/sampling.ts';
import type { DenseRecording } from '../../../src/core/trace/trace.ts';
import { captureWithLlamaCpp } from '../../../src/main/capture/llama-cpp.ts';
import { runConvert } from '../../../src/main/convert/run-convert.ts';
import { locate } from '../../../src/main/files/disk.ts';
import { openModel } from '../../../src/main/models/resolve.ts';
import { FAMILIES, fixture, modelPath, PROMPT, temporaryFolder } from '../../support/fixtures.ts';
import { ggufOfMetadata } from '../../support/gguf.ts';
import { recordRun, worstSampled } from '../../support/recordings.ts';
import { AWKWARD_TEXTS, modelWith, relativeError, SETTINGS_VARIANTS } from '../../support/variants.ts';
import { llamaCpp, run } from '../transformers/record.ts';

const tool = (name: string, ...args: string[]) => run(join(llamaCpp!, name), args, { maxBuffer: 1 << 26 });
const openGguf = async (path: string) => (await openArtifact(await locate(path))) as GgufArtifact;

async function toGguf(source: string) {
  const out = join(temporaryFolder(), 'model.gguf');
  await runConvert({ source, to: 'gguf', type: 'f16', out });
  return out;
}

/** The file with the keys put before its own, and padded so that its tensors stay aligned. */
function withMoreKeys(path: string, keys: Record<string, GgufField>) {
  const [KEY_COUNT_AT, KEYS_AT] = [16, 24];
  const bytes = readFileSync(path);
  const padding = 'general.description';
  // A header without tensors ends in zeros up to the alignment, which the last key's text is made to take up.
  const added = Buffer.from(writeGgufHeader(new Map([...Object.entries(keys), [padding, ['string', '']]]), []));
  const lengthAt = added.indexOf(padding) + padding.length + 4;
  const fill = added.length + KEYS_AT - (lengthAt + 8);
  added.writeUInt32LE(fill, lengthAt);
  bytes.writeUInt32LE(bytes.readUInt32LE(KEY_COUNT_AT) + added.readUInt32LE(KEY_COUNT_AT), KEY_COUNT_AT);
  const inserted = [added.subarray(KEYS_AT, lengthAt + 8), Buffer.alloc(fill, ' ')];
  return Buffer.concat([bytes.subarray(0, KEYS_AT), ...inserted, bytes.subarray(KEYS_AT)]);
}

async function expectSameTokens(metadata: GgufArtifact['metadata'], changes: Record<string, any>, text: string) {
  const folder = temporaryFolder();
  const [file, textFile] = [join(folder, 'vocabulary.gguf'), join(folder, 'text')];
  writeFileSync(file, ggufOfMetadata(metadata, changes));
  writeFileSync(textFile, text);
  const { stdout } = await tool('llama-tokenize', '-m', file, '-f', textFile, '--ids', '--no-escape', '--log-disable');
  const tokenizer = await loadTokenizer(await openGguf(file));
  const spelled = (ids: number[]) => ids.map((id) => `${id} ${tokenizer.piece(id)}`);
  expect.soft(spelled(tokenizer.encode(text)), JSON.stringify(changes)).toEqual(spelled(JSON.parse(stdout)));
}

describe.skipIf(!llamaCpp)('GGUF against llama.cpp', () => {
  test('splits text by every rule as it does', async () => {
    const { metadata } = await openGguf(await toGguf('hf:openai-community/gpt2'));
    for (const name of [undefined, ...SPLIT_RULES.flatMap((rule) => rule.names)]) {
      const changes = { 'tokenizer.ggml.pre': name, 'tokenizer.ggml.add_bos_token': undefined };
      await expectSameTokens(metadata, changes, AWKWARD_TEXTS.join(' | '));
    }
  });

  test('merges by score as it does, with and without a leading space', async () => {
    const { metadata } = await openGguf(fixture('gguf', 'gemma3-q8_0.gguf'));
    // llama.cpp treats <end_of_turn> as a marker whatever its type. We read the type that the file states.
    const text = [PROMPT, ...AWKWARD_TEXTS].join('<eos>').replace('<end_of_turn>', '');
    for (const prefix of [true, false, undefined])
      await expectSameTokens(metadata, { 'tokenizer.ggml.add_space_prefix': prefix }, text);
  });

  test('merges characters by rank as it does for Gemma 4', async () => {
    const { metadata } = await openGguf(fixture('gguf', 'gemma3-q8_0.gguf'));
    const pieces = metadata.get('tokenizer.ggml.tokens') as string[];
    const merges = pieces.flatMap((piece) => {
      const splits = [...piece].map((_, at, characters) => [
        characters.slice(0, at).join(''),
        characters.slice(at).join(''),
      ]);
      return splits.filter((halves) => halves.every((half) => pieces.includes(half))).map((halves) => halves.join(' '));
    });
    const changes = {
      'tokenizer.ggml.model': 'gemma4',
      'tokenizer.ggml.pre': undefined,
      'tokenizer.ggml.merges': merges,
    };
    await expectSameTokens(metadata, changes, [PROMPT, ...AWKWARD_TEXTS].join('<eos>').replace('<end_of_turn>', ''));
  });

  async function expectSameLogits(file: string, prompt = PROMPT, tolerance = 3e-3) {
    const folder = temporaryFolder();
    await tool('llama-debug', '-m', file, '-p', prompt, '--save-logits', '--logits-output-dir', folder);
    const trace = (await importTrace(await locate(folder)))!;
    const ours = await createCpuEngine(await openModel(file)).forward(trace.tokens!, 'prefill');
    expect(relativeError(ours, (trace.recordings.get('logits') as DenseRecording).values)).toBeLessThan(tolerance);
  }

  test.for([
    'linear scaling',
    'llama3 scaling in rope_parameters',
    'YaRN',
    'Gemma 2 with caps',
    'Gemma 3 with linear scaling',
  ])('computes the same logits from a file with %s', async (name) => {
    const { base, config, remove } = SETTINGS_VARIANTS[name];
    await expectSameLogits(await toGguf(modelWith(base, config, remove)));
  });

  // llama.cpp runs only one of the Qwen3.5 files, and a DeepSeek without a latent for Q only at the published depths.
  const UNRUNNABLE = ['qwen3-5', 'qwen3-5-moe', 'deepseek-v3-lite'];
  const converted = readdirSync(fixture('families', 'gguf')).flatMap((file) => /^(.*)\.gguf$/.exec(file)?.[1] ?? []);
  test.for(converted.filter((name) => !UNRUNNABLE.includes(name)))(
    "computes the same logits from its converter's %s",
    async (name) => {
      // For a product with MXFP4 weights, it rounds the input to 8 bits.
      await expectSameLogits(familyGguf(name), 'HelloWorld42Z', name.endsWith('mxfp4') ? 0.03 : 3e-3);
    },
  );

  test.for<Record<string, GgufField>>([
    { 'llama.attention.sliding_window': ['u32', 5] },
    { 'llama.rope.scaling.yarn_beta_fast': ['f32', 4], 'llama.rope.scaling.yarn_beta_slow': ['f32', 2] },
  ])('ignores %j as it does', async (keys) => {
    const scaling = { rope_type: 'yarn', factor: 4, original_max_position_embeddings: 128 };
    const sound = await toGguf(modelWith('llama', { rope_scaling: scaling }));
    const file = join(temporaryFolder(), 'changed.gguf');
    writeFileSync(file, withMoreKeys(sound, keys));
    await expectSameLogits(file);
  });

  test('reads the parts that llama-gguf-split writes', async () => {
    const [whole, folder] = [fixture('gguf', 'llama-q4_k_m.gguf'), temporaryFolder()];
    await tool('llama-gguf-split', '--split-max-tensors', '12', whole, join(folder, 'part'));
    const logitsOf = async (path: string) => createCpuEngine(await openModel(path)).forward([3, 308, 288], 'prefill');
    expect(readdirSync(folder)).toHaveLength(3);
    expect(await logitsOf(join(folder, 'part-00002-of-00003.gguf'))).toEqual(await logitsOf(whole));
  });

  test.for(
    FAMILIES.flatMap((family) => [
      [family, '-fa on'],
      [family, '-fa off -ub 16'],
    ]),
  )('captures %s with %s', async ([family, args]) => {
    const file = await toGguf(modelPath(family));
    const trace = await captureWithLlamaCpp(
      file,
      { prompt: PROMPT, decodeSteps: 0, sampling: GREEDY },
      { args: args.split(' '), logOnly: true },
    );
    const model = await openModel(modelPath(family));
    expect(trace.tokens).toEqual((await model.tokenizer()).encode(PROMPT));
    expect(trace.recordings.get('layers.0.layer_output')!.rows).toHaveLength(trace.tokens!.length);
    const ours = await recordRun(createCpuEngine(model), trace.tokens!, trace.tokens!.length);
    expect(worstSampled(ours, trace.recordings).error).toBeLessThan(0.01);
  });
});
