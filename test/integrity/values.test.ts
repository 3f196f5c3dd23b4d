import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { f32ToBf16 } from '../../src/core/compute/floats.ts';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, editedModel, errorsOf, gaussian, overwriteBytes, saveTensors } from '../support/artifacts.ts';
import { copyOf } from '../support/variants.ts';
import { FAMILIES, modelPath, temporaryFolder } from '../support/fixtures.ts';

const [ROWS, COLUMNS] = [128, 2048];

function fileWith(name: string, edit: (values: Float32Array) => void, shape = [ROWS, COLUMNS]) {
  const data = gaussian(shape.reduce((a, b) => a * b));
  edit(data);
  return saveTensors(join(temporaryFolder(), 'model.safetensors'), new Map([[name, { shape, data }]]));
}

async function findingsFor(...args: Parameters<typeof fileWith>) {
  const { findings } = await runCheck({ path: fileWith(...args) });
  return findings.filter(({ code }) => code !== 'unverified-conversion');
}

test.each(FAMILIES)('the sound %s is intact, with its conversion unverified', async (family) => {
  const result = await runCheck({ path: modelPath(family) });
  expect(result.verdict).toBe('intact');
  expect(result.findings).toMatchObject([{ code: 'unverified-conversion', severity: 'warning' }]);
  expect(result.conversion).toEqual({ exited: null, manifest: true, shards: true, report: null, complete: null });
});

test('statistics cover every value', async () => {
  const path = fileWith(
    'w.weight',
    (values) => values.forEach((_, index) => (values[index] = (index % 5) - 1)),
    [5, 70_001],
  );
  const [{ statistics }] = (await runCheck({ path })).tensors;
  expect(statistics).toMatchObject({ min: -1, max: 3, nonFinite: 0 });
  expect(statistics!.mean).toBeCloseTo(1, 6);
  expect(statistics!.rms).toBeCloseTo(Math.sqrt(3), 6);
});

describe('values that are not finite', () => {
  test.each([NaN, Infinity, -Infinity])('%d is named with its place', async (value) => {
    const findings = await findingsFor('w.weight', (values) => (values[127 * COLUMNS + 2047] = value));
    expect(findings).toMatchObject([{ code: 'non-finite', severity: 'error', tensor: 'w.weight' }]);
    expect(findings[0].message).toContain(`${value} at [127, 2047]`);
  });

  test('a mask may hold minus infinity', async () => {
    expect(await findingsFor('h.0.attn.mask', (values) => values.fill(-Infinity, 0, 100))).toEqual([]);
  });

  test("a block's scale is found where a shard's edge cuts the block", async () => {
    const path = await converted(modelPath('qwen3'), 'rdrr', 'Q4_K');
    rmSync(join(path, 'conversion-report.json'));
    const { tensors } = await openArtifact(await locate(path));
    const { name, spans } = [...tensors.values()].find(
      (each) => each.dtype === 'Q4_K' && each.spans.length === 2 && each.spans[0].size % 144 > 2,
    )!;
    overwriteBytes(
      join(path, spans[0].file),
      spans[0].offset + spans[0].size - (spans[0].size % 144),
      Uint8Array.of(0, 0x7e),
    );
    const found = errorsOf(await runCheck({ path })).filter(({ code }) => code === 'non-finite');
    expect(found).toMatchObject([
      { tensor: name, file: spans[0].file, message: expect.stringContaining('256 values') },
    ]);
  });
});

describe('outliers', () => {
  test('a few values over 10,000 times the typical size are an error', async () => {
    const findings = await findingsFor('w.weight', (values) => (values[COLUMNS + 2] = 1000));
    expect(findings).toMatchObject([
      { code: 'outlier', severity: 'error', message: expect.stringContaining('[1, 2]') },
    ]);
  });

  test('also in a short vector, whose sample holds them', async () => {
    expect(await findingsFor('b.bias', (values) => values.fill(3000, 4, 7), [64])).toMatchObject([
      { code: 'outlier', severity: 'error' },
    ]);
  });

  test.each<[string, (values: Float32Array) => void]>([
    ['a weight 5,000 times the rest', (values) => (values[9] = 250)],
    ['a tensor that is large throughout', (values) => values.forEach((value, index) => (values[index] = value * 1e5))],
    [
      'a tensor whose channels are mostly dead',
      (values) => values.forEach((value, index) => (values[index] = index % 10 ? value * 1e-9 : value)),
    ],
  ])('%s is no damage', async (_, edit) => {
    expect(await findingsFor('w.weight', edit)).toEqual([]);
  });

  test('BF16 weights past the range of F16 get a warning', async () => {
    const path = join(temporaryFolder(), 'model.safetensors');
    const data = Uint16Array.from(gaussian(1024, 1, 1e5), f32ToBf16);
    writeFileSync(path, writeSafetensors([{ name: 'w.weight', dtype: 'BF16', shape: [32, 32], data }]));
    const result = await runCheck({ path });
    expect(result.verdict).toBe('intact');
    expect(result.findings).toContainEqual(expect.objectContaining({ code: 'f16-range', tensor: 'w.weight' }));
  });
});

describe('zeros', () => {
  const zeroRows = (first: number, end: number) => (values: Float32Array) =>
    values.fill(0, first * COLUMNS, end * COLUMNS);

  test.each([4096, 258_000, 262_144, 700_001])('one lost page at byte %d is a hole', async (offset) => {
    const path = fileWith('embed_tokens.weight', () => {});
    overwriteBytes(path, offset, new Uint8Array(4096));
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'zero-filled', file: 'model.safetensors' }]);
  });

  test('a hole in a quantized file is found', async () => {
    const path = copyOf(await converted(modelPath('gpt2'), 'gguf', 'Q8_0'));
    overwriteBytes(path, 1 << 20, new Uint8Array(8192));
    expect(errorsOf(await runCheck({ path }))).toMatchObject([{ code: 'zero-filled', file: 'copy' }]);
  });

  test.each<[string, string, (values: Float32Array) => void, string | undefined]>([
    ['rows of unused tokens', 'embed_tokens.weight', zeroRows(40, 100), 'info'],
    ['dead neurons', 'up_proj.weight', zeroRows(3, 5), 'warning'],
    ['a matrix that was never written', 'up_proj.weight', zeroRows(0, ROWS), 'error'],
    ['a table that was never written', 'lm_head.weight', zeroRows(0, ROWS), 'error'],
    ['an untrained adapter', 'q_proj.lora_B.weight', zeroRows(0, ROWS), undefined],
    [
      'a causal mask',
      'h.0.attn.bias',
      (values) => values.forEach((_, at) => (values[at] = Number(at % COLUMNS <= at / COLUMNS))),
      undefined,
    ],
    [
      'a pruned matrix',
      'up_proj.weight',
      (values) => values.forEach((_, at) => at % 1500 && (values[at] = 0)),
      undefined,
    ],
  ])('%s', async (_, name, edit, severity) => {
    expect((await findingsFor(name, edit)).map((finding) => finding.severity)).toEqual(severity ? [severity] : []);
  });

  test.each<[string, string, number, boolean]>([
    ['llama', 'model.norm.weight', 0, true],
    ['llama', 'model.layers.1.input_layernorm.weight', 0, true],
    ['llama', 'model.norm.weight', 1, false],
    ['gemma3', 'model.norm.weight', 0, false],
    ['gemma3', 'model.norm.weight', -1, true],
  ])("%s's %s, all %d, lets nothing through: %s", async (family, tensor, value, isDead) => {
    const path = await editedModel(family, (tensors) => tensors.get(tensor)!.data.fill(value));
    expect(errorsOf(await runCheck({ path }))).toMatchObject(isDead ? [{ code: 'zero-filled', tensor }] : []);
  });

  test('a fused bias may be zero in its middle', async () => {
    expect(await findingsFor('qkv.bias', (values) => values.fill(0, 2048, 4096), [6144])).toEqual([]);
  });
});

test('a type that cannot be decoded leaves the check inconclusive', async () => {
  const path = join(temporaryFolder(), 'model.safetensors');
  writeFileSync(
    path,
    writeSafetensors([{ name: 'w', dtype: 'F8_E4M3FNUZ', shape: [8], data: new Uint8Array(8).fill(1) }]),
  );
  const result = await runCheck({ path });
  expect(result.verdict).toBe('inconclusive');
  expect(result.skipped).toContainEqual(expect.stringContaining('F8_E4M3FNUZ'));
});
