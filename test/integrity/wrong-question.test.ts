/** @module-tag slow */
import { cpSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { roundToBf16 } from '../../src/core/compute/floats.ts';
import { transpose } from '../../src/core/integrity/compare/matrix.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, editedModel, errorsOf, gaussian, saveTensors, type Tensors } from '../support/artifacts.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { editedGguf } from '../support/gguf.ts';
import { copyOf, editJson, modelWith } from '../support/variants.ts';

const LLAMA = modelPath('llama');
const GGUF = fixture('gguf', 'llama-q4_k_m.gguf');
const LOG = fixture('logs', 'llama-f16.log');
const DIFFERENT = { code: 'different-model', message: expect.stringContaining('are different models') };

function fileOf(name: string, contents: string | Buffer) {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, contents);
  return path;
}

type Edit = (values: Float32Array, shape: number[], seed: number) => Float32Array;

const withEvery = (edit: Edit, names = /./) =>
  editedModel('llama', (tensors: Tensors) => {
    let seed = 0;
    for (const [name, tensor] of tensors) if (names.test(name)) tensor.data = edit(tensor.data, tensor.shape, ++seed);
  });

describe('a file that is neither model nor trace', () => {
  test.each<[string, string | Buffer]>([
    ['request.json', '{"prompt": "hello"}'],
    ['error.json', '{"error": "model not found"}'],
    ['notes', 'hi'],
    ['run.log', ''],
    ['model.gguf.log', 'llama_model_load: error'],
    ['activations.bin', Buffer.from(gaussian(1024).buffer)],
  ])('%s gets no verdict, in any role', async (name, contents) => {
    const path = fileOf(name, contents);
    await expect(runCheck({ path })).rejects.toThrow(`${name} is not a model`);
    await expect(runCheck({ path: LLAMA, against: path })).rejects.toThrow(`${name} is not a model`);
    const words = `${name} is neither a model nor a trace`;
    await expect(diagnosisOf({ candidate: path, reference: 'demo' })).rejects.toThrow(words);
    await expect(diagnosisOf({ candidate: 'demo', reference: path })).rejects.toThrow(words);
  });

  test.each(['dump.pt', 'dump.out'])('%s, from torch.save and cut short, is told so', async (name) => {
    const candidate = fileOf(name, Buffer.from(`PK\x03\x04${'\0'.repeat(26)}dump/data.pkl\x80\x02`, 'latin1'));
    await expect(diagnosisOf({ candidate, reference: 'demo' })).rejects.toThrow('its end is missing');
  });

  test('is told to name the folder, where it lies beside a model', async () => {
    await expect(runCheck({ path: join(LLAMA, 'tokenizer.json') })).rejects.toThrow('name the folder');
  });

  test.each(['m.gguf', 'm.safetensors', 'm.gguf?download=true'].slice(0, process.platform === 'win32' ? 2 : 3))(
    'is damage under the name %s',
    async (name) => {
      const path = fileOf(name, '<!DOCTYPE html><title>401</title>');
      expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'not-a-model-file' }]);
    },
  );
});

test("a run's tensors are not passed off as a model, even beside one", async () => {
  const tensors: Tensors = new Map([['hidden_states', { shape: [4, 8], data: gaussian(32) }]]);
  for (const folder of [temporaryFolder(), copyOf(LLAMA)]) {
    expect(await runCheck({ path: saveTensors(join(folder, 'run.safetensors'), tensors) })).toMatchObject({
      isTrace: true,
      findings: [],
      summary: expect.stringContaining('tensors of a run, not a model'),
    });
  }
  expect((await runCheck({ path: LLAMA })).isTrace).toBeUndefined();
});

test("llama.cpp's filler tokens are no difference where the GGUF is the source", async () => {
  expect((await runCheck({ path: LLAMA, against: GGUF })).verdict).toBe('intact');
  const unpadded = await editedModel('llama', (tensors) => {
    for (const name of ['model.embed_tokens.weight', 'lm_head.weight']) {
      tensors.set(name, { shape: [460, 256], data: tensors.get(name)!.data.slice(0, 460 * 256) });
    }
  });
  editJson(join(unpadded, 'config.json'), (config) => (config.vocab_size = 460));
  expect(errorsOf(await runCheck({ path: unpadded, against: GGUF }))).toEqual([]);
});

test('weights in an unknown packing are told that a dequantized copy will do', async () => {
  const candidate = modelWith('llama', { quantization_config: { quant_method: 'bitsandbytes' } });
  await expect(diagnosisOf({ candidate, reference: 'demo' })).rejects.toThrow('give a dequantized copy');
});

describe('different models', () => {
  test.each([
    [GGUF, 'qwen3'],
    [fixture('gguf', 'gpt2-q4_0.gguf'), 'llama'],
    [fixture('rdrr', 'gemma3-q4k'), 'qwen2'],
    [modelPath('qwen2'), 'qwen3'],
    [join(modelPath('qwen2'), 'model-00002-of-00003.safetensors'), 'llama'],
  ])('are refused by check: %s against %s', async (path, family) => {
    await expect(runCheck({ path, against: modelPath(family) })).rejects.toMatchObject(DIFFERENT);
  });

  test('are refused by diagnose, also behind a log and as the control', async () => {
    const [other, reference] = [modelPath('qwen2'), 'demo'];
    await expect(diagnosisOf({ candidate: other, reference })).rejects.toMatchObject(DIFFERENT);
    await expect(diagnosisOf({ candidate: LOG, model: other, reference })).rejects.toMatchObject(DIFFERENT);
    await expect(diagnosisOf({ candidate: LOG, control: other, reference })).rejects.toMatchObject(DIFFERENT);
  });

  test('may have begun from the same random values', async () => {
    await expect(runCheck({ path: LLAMA, against: modelPath('qwen3') })).rejects.toThrow('weights are unrelated');
  });

  test('may have every size and setting in common', async () => {
    const path = await withEvery((values, { length }, seed) =>
      gaussian(values.length, seed).map((each) => each + 2 - length),
    );
    await expect(runCheck({ path, against: LLAMA })).rejects.toMatchObject(DIFFERENT);
  });

  test('may be a fine-tune and its base, also once quantized', async () => {
    const tuned = await withEvery((values, { length }, seed) => {
      const step = gaussian(values.length, seed, length === 1 ? 0.02 : 0.002);
      return values.map((value, index) => value + step[index]);
    });
    for (const path of [tuned, await converted(tuned, 'rdrr', 'Q4_K')]) {
      await expect(runCheck({ path, against: LLAMA })).rejects.toThrow(/are different models.*fine-tuning/);
    }
  });

  test('are told by their embeddings, in an architecture that cannot be run', async () => {
    const path = await editedGguf(GGUF, { 'general.architecture': 'novel' });
    await expect(runCheck({ path, against: modelPath('qwen3') })).rejects.toMatchObject(DIFFERENT);
    // Against its own source the tensors pair, but its settings are still under the old architecture's name.
    expect((await runCheck({ path, against: LLAMA })).verdict).toBe('inconclusive');
  });

  test("do not hide the candidate's own damage", async () => {
    const path = copyOf(GGUF, 'm.gguf');
    truncateSync(path, 900_000);
    expect((await runCheck({ path, against: modelPath('qwen3') })).verdict).toBe('damaged');
  });
});

describe('a conversion is still the same model', () => {
  test.each<[string, Edit]>([
    ['every matrix transposed', (values, shape) => (shape.length === 2 ? transpose(values, shape[1]) : values)],
    ['every tensor 8 values late', (values) => values.map((_, at) => values[(at + 8) % values.length])],
    ['every tensor misread', (values) => values.map((_, at) => 1e-12 * Math.sin(at * at))],
    ['every norm left at one', (values, shape) => (shape.length === 1 ? values.fill(1) : values)],
    ['half of every row lost', (values, shape) => values.map((value, at) => (at % shape.at(-1)! < 100 ? 0 : value))],
  ])('with %s', async (_, edit) => {
    expect((await runCheck({ path: await withEvery(edit), against: LLAMA })).verdict).toBe('damaged');
  });

  test("under another family's name", async () => {
    const path = modelWith('qwen3', { model_type: 'llama' });
    expect(errorsOf(await runCheck({ path, against: modelPath('qwen3') }))).toContainEqual(
      expect.objectContaining({ code: 'setting-mismatch' }),
    );
  });
});

test('settings that cannot be judged must be written alike', async () => {
  const against = modelWith('llama', { model_type: 'novel' });
  const same = modelWith('llama', { model_type: 'novel', transformers_version: '9' });
  expect((await runCheck({ path: same, against })).verdict).toBe('intact');
  expect(await runCheck({ path: modelWith('llama', { model_type: 'novel', rope_theta: 5 }), against })).toMatchObject({
    verdict: 'inconclusive',
    summary: expect.stringContaining('rope_theta'),
  });
});

describe('a LoRA adapter', () => {
  const LORA_A = 'base_model.model.model.layers.0.self_attn.q_proj.lora_A.weight';
  const REFUSAL = { code: 'unapplied-adapter', message: expect.stringContaining('merge_and_unload') };
  const lora = { shape: [8, 256], data: gaussian(8 * 256) };

  function adapterIn(folder: string) {
    saveTensors(join(folder, 'adapter_model.safetensors'), new Map([[LORA_A, lora]]));
    writeFileSync(join(folder, 'adapter_config.json'), '{"peft_type": "LORA", "r": 8}');
    return folder;
  }

  test.each<[string, () => string | Promise<string>, object]>([
    ['with half its factors beside a model', () => adapterIn(copyOf(LLAMA)), { code: 'bad-adapter' }],
    ['with no base', () => adapterIn(temporaryFolder()), { code: 'missing-base' }],
    ['among the weights', () => editedModel('llama', (tensors) => tensors.set(LORA_A, lora)), REFUSAL],
  ])('%s is no reference, source or input of a conversion', async (_, make, refusal) => {
    const path = await make();
    await expect(diagnosisOf({ candidate: GGUF, reference: path })).rejects.toMatchObject(refusal);
    await expect(runCheck({ path: GGUF, against: path })).rejects.toMatchObject(refusal);
    await expect(converted(path, 'gguf', 'F16')).rejects.toMatchObject(REFUSAL);
    expect(await runCheck({ path })).toMatchObject({
      verdict: 'intact',
      skipped: expect.arrayContaining([expect.stringContaining('LoRA adapter')]),
    });
  });

  test('can be compared with a copy of itself', async () => {
    const [path, against] = [adapterIn(temporaryFolder()), temporaryFolder()];
    cpSync(path, against, { recursive: true });
    expect((await runCheck({ path, against })).verdict).toBe('intact');
  });

  test('merged at half its scale is a change of low rank', async () => {
    const mergedAt = (scale: number) =>
      withEvery((values, [rows, columns], seed) => {
        const [a, b] = [gaussian(8 * columns, seed), gaussian(rows * 8, seed + 100)];
        return values.map((value, at) => {
          let change = 0;
          for (let k = 0; k < 8; k++) change += b[Math.floor(at / columns) * 8 + k] * a[k * columns + (at % columns)];
          return roundToBf16(value + scale * change);
        });
      }, /_proj/);
    const [path, against] = [await mergedAt(0.5), await mergedAt(1)];
    const errors = errorsOf(await runCheck({ path, against }));
    expect(errors.length).toBeGreaterThan(14);
    for (const { pattern, rank } of errors) expect([pattern, rank]).toEqual(['low-rank', 8]);

    const request = { candidate: path, reference: against, prompt: 'Ada has', decodeSteps: 0 };
    const { causes } = await diagnosisOf(request);
    expect(new Set(causes.map(({ id }) => id))).toEqual(new Set(['adapter-merge']));
    expect(causes[0]).toMatchObject({ confirmed: true, explanation: expect.stringContaining('rank about 8') });
  });
});
