import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { settingsOf } from '../../src/core/model/graph/read-settings.ts';
import { inspectModel } from '../../src/core/model/inspect-model.ts';
import { ropeFrequencies } from '../../src/core/model/rope.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, transformersRun } from '../support/arrays.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { ggufOfMetadata } from '../support/gguf.ts';
import { copyOf, editJson, modelWith, readJson, relativeError, SETTINGS_VARIANTS } from '../support/variants.ts';

const ANSWERS = readJson(fixture('transformers-answers.json'));
const inspect = async (path: string) => inspectModel(await openArtifact(await locate(path)));
async function specOf(path: string) {
  const { spec } = await openModel(path);
  return { ...spec, ...settingsOf(spec) };
}

describe('config.json', () => {
  test.for(Object.entries(SETTINGS_VARIANTS))(
    "gives Transformers' logits for %s",
    async ([name, { base, config, remove }]) => {
      const { trace } = await transformersRun(base);
      const logits = await createCpuEngine(await openModel(modelWith(base, config, remove))).forward(
        trace.tokens!,
        'prefill',
      );
      expect(relativeError(logits.subarray(0, 16), ANSWERS.logits[name])).toBeLessThan(1e-4);
    },
  );

  test('ties the head where the multimodal model says so, whatever its text model says', async () => {
    const folder = copyOf(modelPath('gemma3'));
    const text_config = { ...readJson(join(folder, 'config.json')), tie_word_embeddings: false };
    writeFileSync(
      join(folder, 'config.json'),
      JSON.stringify({ model_type: 'gemma3', tie_word_embeddings: true, text_config }),
    );
    expect((await specOf(folder)).stages).toEqual((await specOf(modelPath('gemma3'))).stages);
  });

  test('reads the same with a comment, in UTF-16 and under text_config', async () => {
    const folder = copyOf(modelPath('gemma3'));
    const path = join(folder, 'config.json');
    const text = `\uFEFF// mine\r\n{"model_type": "gemma3", "text_config": ${readFileSync(path, 'utf8')},}`;
    writeFileSync(path, text, 'utf16le');
    expect(await specOf(folder)).toEqual(await specOf(modelPath('gemma3')));
  });

  test('takes the stop tokens from generation_config.json', async () => {
    const folder = copyOf(modelPath('qwen2'));
    editJson(join(folder, 'generation_config.json'), (json) => (json.eos_token_id = [2, 0]));
    expect((await specOf(folder)).eosTokenIds).toEqual([2, 0]);
  });

  test.for([
    [{ model_type: 'bert' }, '"bert"'],
    [{ hidden_act: 'mish' }, 'hidden_act to "mish"'],
    [{ hidden_act: 'constructor' }, 'hidden_act'],
    [{ rope_scaling: { rope_type: 'dynamic', factor: 2 } }, 'rope_scaling.rope_type to "dynamic"'],
    [{ partial_rotary_factor: 0.5 }, 'partial_rotary_factor'],
    [{ quantization_config: { quant_method: 'hqq' } }, 'quantization_config'],
    [{ layer_types: ['full_attention', 'linear_attention', 'full_attention'] }, 'layer_types'],
    [{ architectures: ['Qwen3Model'], tie_word_embeddings: false }, '"Qwen3Model"'],
  ] as const)('fails closed on %j, which is no damage', async ([config, named]) => {
    const folder = modelWith('qwen3', config);
    await expect(openModel(folder)).rejects.toThrow(named);
    expect(await inspect(folder)).toMatchObject({
      spec: null,
      findings: [],
      skipped: { message: expect.stringContaining(named) },
    });
  });

  test.for([
    [{ tie_word_embeddings: false }, { code: 'missing-tensor', tensor: 'lm_head.weight' }],
    [{ intermediate_size: 128 }, { code: 'shape-mismatch', tensor: 'model.layers.0.mlp.gate_proj.weight' }],
    [{ num_hidden_layers: 4 }, { code: 'missing-tensor', tensor: 'model.layers.3.input_layernorm.weight' }],
    [{ num_hidden_layers: 2 }, { code: 'shape-mismatch', tensor: 'model.layers.2.input_layernorm.weight' }],
    [{ hidden_size: '256' }, { code: 'not-a-model-file', file: 'config.json' }],
  ])('holds %j against the tensors', async ([config, finding]) => {
    const folder = modelWith('qwen3', config);
    expect((await inspect(folder)).findings[0]).toMatchObject({ ...finding, severity: 'error' });
    await expect(openModel(folder)).rejects.toThrow();
  });

  test('reports a lost bias, but runs without it as other runtimes do', async () => {
    const folder = modelWith('qwen3', { attention_bias: true });
    expect((await inspect(folder)).findings[0].tensor).toBe('model.layers.0.self_attn.q_proj.bias');
    expect((await openModel(folder)).weights.has('layers.0.q_proj.bias')).toBe(false);
  });

  test.for([
    ['Infinity', 'is Infinity'],
    ['NaN', 'is NaN'],
  ])('names a factor of %s', async ([value, words]) => {
    const folder = modelWith('qwen3', { rope_scaling: { type: 'linear', factor: 'VALUE' } });
    const path = join(folder, 'config.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace('"VALUE"', value));
    await expect(openModel(folder)).rejects.toThrow(`rope_scaling.factor in config.json ${words}`);
  });

  test('does not take a NaN for a setting that is left to its default', async () => {
    const folder = modelWith('qwen3', { rms_norm_eps: 'VALUE' });
    const path = join(folder, 'config.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace('"VALUE"', 'NaN'));
    await expect(openModel(folder)).rejects.toThrow('rms_norm_eps in config.json is NaN');
  });

  test('refuses more layers than the limit', async () => {
    await expect(openModel(modelWith('qwen3', { num_hidden_layers: 1e9 }))).rejects.toMatchObject({
      code: 'limit-exceeded',
    });
  });
});

describe('other formats', () => {
  test.for([
    ['gguf/gemma3-q8_0.gguf', 'gemma3'],
    ['gguf/gpt2-q4_0.gguf', 'gpt2'],
    ['rdrr/gemma3-q4k', 'gemma3'],
  ])('%s has the settings of its source', async ([path, family]) => {
    expect(await specOf(fixture(path))).toEqual(await specOf(modelPath(family)));
  });

  test("a GGUF's divisors give llama3's frequencies", async () => {
    const frequencies = async (path: string) => ropeFrequencies((await specOf(path)).layers[0].rope!).map(Math.log);
    expect(
      relativeError(await frequencies(fixture('gguf', 'llama-q4_k_m.gguf')), await frequencies(modelPath('llama'))),
    ).toBeLessThan(1e-7);
  });

  test("a GGUF that lost a key gets llama.cpp's default, and an unknown key is refused", async () => {
    const source: any = await openArtifact(await locate(fixture('gguf', 'gemma3-q8_0.gguf')));
    const inspectWith = (changes: Record<string, any>) =>
      inspect(fileOf('m.gguf', ggufOfMetadata(source.metadata, changes)));
    expect(settingsOf((await inspectWith({ 'gemma3.rope.freq_base': undefined })).spec!).layers[5].rope!.theta).toBe(
      10_000,
    );
    expect((await inspectWith({ 'gemma3.expert_count': 0 })).skipped).toBeNull();
    expect((await inspectWith({ 'gemma3.expert_count': 8 })).skipped!.message).toContain('gemma3.expert_count to 8');
    expect(await inspectWith({ 'gemma3.attention.head_count_kv': [1, 1] })).toMatchObject({ spec: null, findings: [] });
    expect(await inspectWith({ 'general.type': 'adapter', 'gemma3.block_count': undefined })).toMatchObject({
      spec: null,
      findings: [],
    });
  });

  test("a GGUF's Llama has no window, and its YaRN the usual ramp, as in llama.cpp", async () => {
    const source: any = await openArtifact(await locate(fixture('gguf', 'llama-q4_k_m.gguf')));
    const changes = {
      'llama.attention.sliding_window': 8,
      'llama.rope.scaling.type': 'yarn',
      'llama.rope.scaling.factor': 4,
      'llama.rope.scaling.yarn_beta_fast': 4,
    };
    const { spec } = await inspect(fileOf('m.gguf', ggufOfMetadata(source.metadata, changes)));
    expect(settingsOf(spec!).layers[0]).toMatchObject({
      attention: { window: null },
      rope: { scaling: { betaFast: 32 } },
    });
  });

  test('an RDRR runs as its manifest says, and fails closed', async () => {
    const withInference = (edit: (inference: any) => unknown) => {
      const folder = copyOf(fixture('rdrr', 'gemma3-q4k'));
      editJson(join(folder, 'manifest.json'), (manifest) => edit(manifest.inference));
      return folder;
    };
    const alternating = await specOf(
      withInference(({ layerPattern }) => Object.assign(layerPattern, { type: 'alternating', globalPattern: 'odd' })),
    );
    expect(alternating.layers.map(({ attention }) => attention!.window)).toEqual([16, null, 16, null, 16, null]);
    expect(
      (await specOf(withInference(({ normalization }) => (normalization.rmsNormWeightOffset = false)))).finalNorm!
        .weightOffset,
    ).toBe(0);
    await expect(openModel(withInference(({ output }) => (output.logitInputScale = 2)))).rejects.toThrow(
      'inference.output.logitInputScale',
    );
    await expect(openModel(withInference(({ rope }) => (rope.ropeScalingType = 'longrope')))).rejects.toThrow(
      'longrope',
    );
  });
});
