/** @module-tag slow */
import { createHash } from 'node:crypto';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { readConvertConfig } from '../../src/core/convert/config.ts';
import { encodeRows } from '../../src/core/convert/encode.ts';
import { decodeValues, storageNoise } from '../../src/core/formats/dtypes.ts';
import { cleanConversion } from '../../src/main/convert/output-files.ts';
import { recordConvert, runConvert } from '../../src/main/convert/run-convert.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, editedModel, errorsOf, flipBit, gaussian } from '../support/artifacts.ts';
import { copyOf, editJson, modelWith, readJson } from '../support/variants.ts';
import { FAMILIES, modelPath, temporaryFolder } from '../support/fixtures.ts';

const GPT2 = modelPath('gpt2');
const TARGETS = [
  ['gguf', 'F16'],
  ['gguf', 'Q8_0'],
  ['rdrr', 'F16'],
  ['rdrr', 'Q4_K'],
];

describe.each(TARGETS)('%s %s', (to, type) => {
  test.each(FAMILIES)('of %s is complete, and agrees with its source', async (family) => {
    const result = await runCheck({ path: await converted(modelPath(family), to, type), against: modelPath(family) });
    expect(result.findings).toMatchObject(type === 'F16' ? [] : [{ code: 'quantization-loss', severity: 'info' }]);
    expect(result.conversion).toEqual({ exited: true, manifest: true, shards: true, report: true, complete: true });
    expect(result.tensors.filter(({ dtype }) => dtype === type).length).toBeGreaterThan(3);
  });
});

test.each(['F16', 'Q8_0', 'Q4_K'] as const)(
  "%s is within a tenth of llama.cpp's error, also in padded rows",
  (dtype) => {
    const values = gaussian(40_000);
    const decoded = decodeValues(dtype, encodeRows(dtype, values, values.length), values.length);
    const error = Math.hypot(...decoded.map((value, at) => value - values[at])) / Math.hypot(...values);
    expect(error).toBeLessThan(1.1 * storageNoise(dtype));
  },
);

test.each([
  ['gemma3', () => {}],
  [
    'gpt2',
    (folder: string, { vocab, merges }: any) => {
      writeFileSync(join(folder, 'vocab.json'), JSON.stringify(vocab));
      writeFileSync(join(folder, 'merges.txt'), merges.map((pair: string[]) => pair.join(' ')).join('\n'));
    },
  ],
])('%s goes to GGUF from its older tokenizer files', async (family, writeOlderFiles) => {
  const source = copyOf(modelPath(family));
  writeOlderFiles(source, readJson(join(source, 'tokenizer.json')).model);
  rmSync(join(source, 'tokenizer.json'));
  const stated = family === 'gpt2' ? { tokenizer_class: 'GPT2Tokenizer' } : { add_bos_token: true };
  editJson(join(source, 'tokenizer_config.json'), (config) => Object.assign(config, stated));
  expect(
    errorsOf(await runCheck({ path: await converted(source, 'gguf', 'F16'), against: modelPath(family) })),
  ).toEqual([]);
});

test('the report holds the true hashes, and the run is kept', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const result = await recordConvert({
    source: GPT2,
    to: 'RDRR',
    type: 'q4k',
    out: join(temporaryFolder(), 'new', 'out'),
  });
  const report = JSON.parse(readFileSync(result.reportInfo.path, 'utf8'));
  const sha256 = (name: string) =>
    createHash('sha256')
      .update(readFileSync(join(result.out, name)))
      .digest('hex');
  expect(report.files.map(({ name }: any) => name)).toEqual(
    expect.arrayContaining(['manifest.json', 'shard_00000.bin', 'tokenizer.json']),
  );
  for (const file of report.files) expect(file.sha256).toBe(sha256(file.name));
  expect(report.tensors.find(({ dtype }: any) => dtype === 'Q4_K').error).toBeCloseTo(0.075, 1);
  expect(openHistory().getRun(result.runId)).toMatchObject({ kind: 'convert', verdict: 'complete' });
});

test('a GGUF that changed since is caught by its report', async () => {
  const path = await converted(GPT2, 'gguf', 'Q8_0');
  flipBit(path, 1_000_000);
  expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'hash-mismatch', file: 'model.gguf' }]);
});

test.each(['gguf', 'rdrr'])('%s keeps in F32 what F16 cannot hold', async (to) => {
  const source = await editedModel('gemma3', (tensors) => {
    const tensor = tensors.get('model.layers.3.mlp.down_proj.weight')!;
    tensor.data = tensor.data.map((value) => value * 2 ** 22);
  });
  const { tensors } = await runCheck({ path: await converted(source, to, 'F16') });
  expect(tensors.filter(({ dtype, shape }) => dtype === 'F32' && shape.length === 2)).toHaveLength(1);
});

describe('nothing is written', () => {
  const gelu = () => {
    const source = copyOf(GPT2);
    editJson(join(source, 'config.json'), (config) => (config.activation_function = 'gelu'));
    return source;
  };
  const withNaN = () => editedModel('qwen3', (tensors) => (tensors.get('model.norm.weight')!.data[0] = NaN));

  test.each<[string, () => Promise<object> | object, string]>([
    ['a type that the format lacks', () => ({ type: 'Q4_K' }), 'unsupported-dtype'],
    ['an unknown format', () => ({ to: 'onnx' }), 'unsupported-format'],
    [
      'a source that is not safetensors',
      async () => ({ source: await converted(GPT2, 'gguf', 'F16') }),
      'unsupported-format',
    ],
    ['a damaged source', async () => ({ source: await withNaN() }), 'damaged-artifact'],
    ['a setting that GGUF cannot hold', () => ({ source: gelu() }), 'unsupported-setting'],
    [
      'a window that llama.cpp would ignore',
      () => ({ source: modelWith('llama', { model_type: 'mistral', sliding_window: 8 }) }),
      'unsupported-setting',
    ],
    [
      'a YaRN ramp that llama.cpp would ignore',
      () => ({ source: modelWith('qwen2', { rope_scaling: { rope_type: 'yarn', factor: 4, beta_fast: 4 } }) }),
      'unsupported-setting',
    ],
    ['a setting that RDRR cannot hold', () => ({ source: gelu(), to: 'rdrr' }), 'unsupported-setting'],
  ])('for %s', async (_, more, code) => {
    const folder = temporaryFolder();
    await expect(
      runConvert({ source: GPT2, to: 'gguf', type: 'F16', out: join(folder, 'out'), ...(await more()) }),
    ).rejects.toMatchObject({ code });
    expect(readdirSync(folder)).toEqual([]);
  });
});

describe('an output that exists', () => {
  const again = (out: string, to: string, overwrite: boolean, source = GPT2) =>
    runConvert({ source, to, type: 'F16', out, overwrite });

  test("is replaced only on request, with no old shard left and the user's files kept", async () => {
    const out = await converted(modelPath('qwen3'), 'rdrr', 'Q4_K');
    writeFileSync(join(out, 'notes.txt'), 'mine');
    await expect(again(out, 'rdrr', false)).rejects.toMatchObject({ code: 'output-exists' });
    await expect(cleanConversion(out)).rejects.toMatchObject({ code: 'nothing-to-clean' });
    await again(out, 'rdrr', true);
    const expected = [
      'conversion-report.json',
      'manifest.json',
      'notes.txt',
      'shard_00000.bin',
      'tokenizer.json',
      'tokenizer_config.json',
    ];
    expect(readdirSync(out).sort()).toEqual(expected);
  });

  test.each([
    ['gguf', 'notes.gguf'],
    ['rdrr', 'manifest.json'],
    ['rdrr', 'tokenizer.json'],
  ])('%s never replaces a foreign %s', async (to, name) => {
    const file = join(temporaryFolder(), name);
    writeFileSync(file, '{"mine": true}');
    await expect(again(to === 'gguf' ? file : dirname(file), to, true)).rejects.toMatchObject({
      code: 'output-exists',
    });
    expect(readdirSync(dirname(file))).toEqual([name]);
    expect(readFileSync(file, 'utf8')).toBe('{"mine": true}');
  });

  test("cannot be the source's folder", async () => {
    const source = copyOf(GPT2);
    await expect(again(source, 'rdrr', true, source)).rejects.toMatchObject({ code: 'output-exists' });
    expect(readdirSync(source)).toEqual(readdirSync(GPT2));
  });

  test('of shards that no journal lists is not cleaned up', async () => {
    const out = await converted(GPT2, 'rdrr', 'F16');
    for (const name of ['manifest.json', 'conversion-report.json']) rmSync(join(out, name));
    const before = readdirSync(out);
    await expect(cleanConversion(out)).rejects.toMatchObject({ code: 'nothing-to-clean' });
    await expect(again(out, 'rdrr', false)).rejects.toMatchObject({ details: { canClean: false } });
    expect(readdirSync(out)).toEqual(before);
  });

  test("with a journal of version 1 is cleaned of the model's files that it lists, and no others", async () => {
    const out = join(temporaryFolder(), 'out');
    mkdirSync(out);
    const listed = ['shard_00000.bin', 'notes.txt', '../outside.txt'];
    for (const name of [...listed, 'shard_00009.bin', 'manifest.json.partial']) writeFileSync(join(out, name), 'x');
    writeFileSync(join(out, 'conversion-journal.json'), JSON.stringify({ schemaVersion: 1, files: listed }));
    await expect(again(out, 'rdrr', false)).rejects.toMatchObject({ code: 'interrupted-conversion' });
    await cleanConversion(out);
    expect(readdirSync(out)).toEqual(['notes.txt', 'shard_00009.bin']);
    expect(existsSync(join(out, '..', 'outside.txt'))).toBe(true);
  });

  test('only since the conversion began is kept', async () => {
    const [other, out] = [await converted(modelPath('qwen3'), 'gguf', 'Q8_0'), join(temporaryFolder(), 'out.gguf')];
    const onProgress = ({ label }: { label: string }) => label.startsWith('Writing') && copyFileSync(other, out);
    await expect(runConvert({ source: GPT2, to: 'gguf', type: 'F16', out }, { onProgress })).rejects.toMatchObject({
      code: 'output-exists',
    });
    expect(readdirSync(dirname(out))).toEqual(['out.gguf']);
    expect(readFileSync(out).equals(readFileSync(other))).toBe(true);
  });
});

test("a config is read bare, in a request, or with Doppler's names", () => {
  const request = { source: 'a', to: 'rdrr', type: 'f16', out: 'b' };
  expect(readConvertConfig(request)).toEqual(request);
  expect(
    readConvertConfig({
      request: { inputDir: 'a', outputDir: 'b', to: 'rdrr', type: 'f16' },
      run: { surface: 'node' },
    }),
  ).toEqual(request);
  expect(() => readConvertConfig({ request: { overwite: true } })).toThrow(/request\.overwrite/);
});
