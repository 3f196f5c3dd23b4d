import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { settingsOf } from '../../src/core/model/graph/read-settings.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { sortDrop } from '../../src/main/library/sort-drop.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { errorsOf, flipBit, overwriteBytes } from '../support/artifacts.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { editedGguf } from '../support/gguf.ts';
import { copyOf, editJson } from '../support/variants.ts';

const LLAMA = fixture('gguf', 'llama-q4_k_m.gguf');
const GEMMA = fixture('gguf', 'gemma3-q8_0.gguf');
const sha256 = (path: string, salt = '') => createHash('sha256').update(salt).update(readFileSync(path)).digest('hex');
async function specOf(path: string) {
  const { spec } = await openModel(path);
  return { ...spec, ...settingsOf(spec) };
}

function withFolder(path: string) {
  mkdirSync(dirname(path), { recursive: true });
  return path;
}

test.skipIf(process.platform === 'win32')(
  "huggingface_hub 2's links are followed, and the first is the hash",
  async () => {
    const cache = temporaryFolder();
    const path = join(cache, 'models--a--b', 'snapshots', 'a'.repeat(40));
    for (const file of readdirSync(modelPath('qwen2'))) {
      const [etag, xet] = ['', 'xet'].map((salt) => sha256(join(modelPath('qwen2'), file), salt));
      cpSync(join(modelPath('qwen2'), file), withFolder(join(cache, 'blobs', xet.slice(0, 2), xet)));
      symlinkSync(`../../blobs/${xet.slice(0, 2)}/${xet}`, withFolder(join(cache, 'models--a--b', 'blobs', etag)));
      symlinkSync(`../../blobs/${etag}`, withFolder(join(path, file)));
    }
    expect(await runCheck({ path })).toMatchObject({ verdict: 'intact', shards: Array(3).fill({ state: 'verified' }) });
    const file = 'model-00002-of-00003.safetensors';
    flipBit(join(path, file), 100_000);
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch', file }]);
  },
);

describe("Ollama's store", () => {
  function storeOf(gguf: string, kinds = ['model', 'template']) {
    const store = temporaryFolder();
    const blob = withFolder(join(store, 'blobs', `sha256-${sha256(gguf)}`));
    cpSync(gguf, blob);
    const manifest = withFolder(join(store, 'manifests', 'registry.ollama.ai', 'library', 'tiny', 'latest'));
    const layers = kinds.map((kind) => ({
      mediaType: `application/vnd.ollama.image.${kind}`,
      digest: `sha256:${kind === 'model' ? sha256(gguf) : '0'.repeat(64)}`,
    }));
    writeFileSync(manifest, JSON.stringify({ schemaVersion: 2, layers }));
    return { manifest, blob };
  }

  test('a manifest stands for its GGUF, which is held against its name', async () => {
    const { manifest: path, blob } = storeOf(LLAMA);
    expect(await runCheck({ path })).toMatchObject({
      name: 'tiny:latest',
      verdict: 'intact',
      hashes: [{ matches: true }],
    });
    expect(await diagnosisOf({ candidate: path, reference: 'demo', prompt: 'Ada', decodeSteps: 0 })).toMatchObject({
      verdict: 'match',
      candidate: { name: 'tiny:latest' },
    });
    expect(await sortDrop([path])).toMatchObject([{ kind: 'model', name: 'tiny:latest', path }]);
    flipBit(blob, 700_020);
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch' }]);
    overwriteBytes(blob, 0, new Uint8Array(4096));
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'zero-filled' }]);
    rmSync(blob);
    await expect(runCheck({ path })).rejects.toThrow('Pull it again');
  });

  test('ollama:NAME:TAG finds it, in any case, and says which tags there are', async () => {
    vi.stubEnv('OLLAMA_MODELS', join(storeOf(LLAMA).blob, '..', '..'));
    onTestFinished(() => void vi.unstubAllEnvs());
    for (const name of ['tiny', 'Tiny:LATEST', 'library/tiny', 'registry.ollama.ai/library/tiny:latest']) {
      expect((await openModel(`ollama:${name}`)).name).toBe('tiny:latest');
    }
    await expect(openModel('ollama:tiny:7b')).rejects.toThrow('It has the tags latest. Run "ollama pull tiny:7b"');
    for (const name of ['', '../tiny', 'a/b/c/d'])
      await expect(openModel(`ollama:${name}`)).rejects.toThrow('names no model');
  });

  test('a manifest with an adapter, with no GGUF, or away from its store says so', async () => {
    await expect(runCheck({ path: storeOf(LLAMA, ['model', 'adapter']).manifest })).rejects.toThrow('LoRA adapter');
    await expect(runCheck({ path: storeOf(LLAMA, ['tensor']).manifest })).rejects.toThrow('lists no GGUF');
    await expect(runCheck({ path: copyOf(storeOf(LLAMA).manifest) })).rejects.toThrow('is an Ollama manifest');
  });
});

describe("Ollama's Gemma 3", () => {
  const WITHOUT_DEFAULTS = {
    'gemma3.attention.layer_norm_rms_epsilon': undefined,
    'gemma3.rope.freq_base': undefined,
    'gemma3.rope.freq_base_swa': undefined,
    'tokenizer.chat_template': undefined,
  };

  test('may name its RoPE bases otherwise, and list its sliding layers', async () => {
    const pattern = [true, false, true, true, true, true];
    const { layers } = await specOf(
      await editedGguf(GEMMA, {
        ...WITHOUT_DEFAULTS,
        'gemma3.rope.global.freq_base': 777,
        'gemma3.rope.local.freq_base': 55,
        'gemma3.attention.sliding_window_pattern': pattern,
      }),
    );
    expect(layers.map(({ rope, attention }) => [rope!.theta, attention!.window])).toEqual(
      pattern.map((slides) => (slides ? [55, 16] : [777, null])),
    );
  });

  test('may leave out its defaults, and hold a vision tower', async () => {
    const path = await editedGguf(
      GEMMA,
      { ...WITHOUT_DEFAULTS, 'gemma3.vision.block_count': 27, 'gemma3.mm.tokens_per_image': 256 },
      (tensors) => [...tensors, { ...tensors[1], name: 'v.post_layernorm.weight' }],
    );
    expect(await runCheck({ path, against: modelPath('gemma3') })).toMatchObject({ verdict: 'intact' });
  });

  test('is scaled by 8 at the context length of the larger sizes', async () => {
    const unscaled = { 'gemma3.rope.scaling.type': undefined, 'gemma3.rope.scaling.factor': undefined };
    const path = await editedGguf(GEMMA, { ...WITHOUT_DEFAULTS, ...unscaled, 'gemma3.context_length': 131_072 });
    const { layers } = await specOf(path);
    expect([0, 5].map((layer) => layers[layer].rope!.scaling)).toEqual([
      { type: 'none' },
      { type: 'linear', factor: 8 },
    ]);
  });
});

test.each<[string, number | string]>([
  ['attention.head_dim', 64],
  ['rope.scaling.yarn_attn_factor', 1.5],
  ['rope.scaling.yarn_ext_factor', 1],
  ['tensor_data_layout', 'Meta AI original pth'],
])('%s is ignored, as llama.cpp ignores it', async (key, value) => {
  expect(await specOf(await editedGguf(LLAMA, { [`llama.${key}`]: value }))).toEqual(await specOf(LLAMA));
});

test("a GGUF is called by its file type, not by its tensors' type", async () => {
  expect((await openModel(LLAMA)).fileType).toBe('Q4_K_M');
  expect((await openModel(await editedGguf(LLAMA, { 'general.file_type': undefined }))).fileType).toBeUndefined();
});

describe('a type that cannot be read', () => {
  /** The type follows the name, the rank and two sizes. */
  function withType(id: number) {
    const [path, name] = [copyOf(LLAMA, 'm.gguf'), 'blk.1.ffn_up.weight'];
    overwriteBytes(path, readFileSync(path).indexOf(name) + name.length + 20, Uint8Array.of(id));
    return path;
  }

  test.each([
    [42, 'Q2_0'],
    [99, 'GGML_TYPE_99'],
  ])('%i is named %s, and the rest is still compared with the source', async (id, dtype) => {
    const path = withType(id);
    const result = await runCheck({ path, against: modelPath('llama') });
    expect(result).toMatchObject({ verdict: 'inconclusive', summary: expect.stringContaining(`stored as ${dtype}`) });
    expect(result.tensors.find(({ name }) => name === 'blk.1.ffn_down.weight')!.error).toBeGreaterThan(0);

    const against = copyOf(modelPath('llama'));
    editJson(join(against, 'config.json'), (config) => (config.rope_theta = 1234));
    expect(errorsOf(await runCheck({ path, against }))).toContainEqual(
      expect.objectContaining({ setting: 'rope.theta' }),
    );
  });

  test('in the source leaves the comparison open', async () => {
    expect(await runCheck({ path: LLAMA, against: withType(99) })).toMatchObject({ verdict: 'inconclusive' });
  });
});
