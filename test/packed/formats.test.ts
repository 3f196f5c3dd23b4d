import { describe, expect, test } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { unpack } from '../../src/core/formats/packed/unpack.ts';
import { storedWeight } from '../../src/core/model/weights/views.ts';
import { locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { errorsOf } from '../support/artifacts.ts';
import { fixture } from '../support/fixtures.ts';
import { changingValues, MAKERS, planted, type Planting } from '../support/packed-models.ts';

const open = async (...parts: string[]) => openArtifact(await locate(fixture('packed', ...parts)));

test.each(MAKERS)('%s unpacks as its maker dequantizes it', async (maker) => {
  const { artifact, findings } = await unpack(await open(maker));
  expect(findings).toEqual([]);
  const samples = [...(await open('dequantized.safetensors')).tensors].filter(([name]) => name.startsWith(`${maker}/`));
  expect(samples.length).toBeGreaterThanOrEqual(7);
  // These give their values in BF16 or F16, some after rounding the scale to that too.
  const rounding = /^(ct|fp8)-/.test(maker) ? 2 ** -7 : /^(gptq|auto-round)/.test(maker) ? 2 ** -9 : 2 ** -22;
  for (const [name, sample] of samples) {
    const found = await storedWeight(name, artifact.tensors.get(name.split('/')[1])!).readRows(30, 4);
    const expected = await storedWeight(name, sample).readRows(0, 4);
    const peak = Math.max(...expected.map(Math.abs));
    const isOff = (value: number, at: number) =>
      !(Math.abs(found[at] - value) <= rounding * (Math.abs(value) + peak / 8));
    expect(expected.findIndex(isOff), name).toBe(-1);
  }
});

test('mixed widths are read whether or not the config lists them', async () => {
  const types = async (path: string) => [...(await openModel(path)).weights.values()].map(({ stored }) => stored.dtype);
  const listed = await types(fixture('packed', 'mlx-mixed'));
  expect(listed).toEqual(expect.arrayContaining(['MLX int2 g32', 'MLX int3 g32', 'MLX int6 g32', 'MLX int8 g64']));
  const settings = { 'model.layers.0.self_attn.k_proj': undefined };
  expect(await types(await planted(fixture('packed', 'mlx-mixed'), { settings }))).toEqual(listed);
});

describe('without a source', () => {
  const zeroing = changingValues((values) => values.fill(0));
  const turning = changingValues((values) => values);
  test.each<[string, Planting, string, RegExp]>([
    [
      'gptq',
      { settings: { checkpoint_format: 'gptq_v2' } },
      'setting-mismatch',
      /off by one: they read as 7.*13 other/,
    ],
    ['gptq-act-order', { settings: { desc_act: false } }, 'setting-mismatch', /g_idx ignored/],
    ['gptq-act-order', { tensors: [/g_idx/, () => null] }, 'missing-tensor', /has no g_idx/],
    ['awq', { settings: { group_size: 64 } }, 'setting-mismatch', /group size of 32, but the settings give 64/],
    ['awq', { tensors: [/0.mlp.up_proj.qzeros/, () => null] }, 'missing-tensor', /up_proj.qzeros/],
    ['ct-fp8-channel', { tensors: [/0.mlp.up_proj.weight_scale/, () => null] }, 'missing-tensor', /weight_scale/],
    ['mlx-4', { tensors: [/0.mlp.up_proj.biases/, zeroing] }, 'zero-filled', /lost its zero points/],
    ['gptq', { tensors: [/0.mlp.up_proj.scales/, zeroing] }, 'zero-filled', /lost its scales/],
    ['gptq', { tensors: [/0.mlp.up_proj.scales/, changingValues((all) => all.fill(NaN, 3, 4))] }, 'non-finite', /NaN/],
    [
      'fp8-block',
      { tensors: [/mlp.*scale_inv/, (tensor) => ({ ...turning(tensor), shape: tensor.shape.toReversed() })] },
      'shape-mismatch',
      /is transposed/,
    ],
  ])('%s: case %# is damaged', async (maker, planting, code, message) => {
    const result = await runCheck({ path: await planted(fixture('packed', maker), planting) });
    expect(errorsOf(result)).toMatchObject([{ code, message: expect.stringMatching(message) }]);
    expect(result.summary).toMatch(/^Found 1 error/);
  });
});

test.each([
  ['gptq', { checkpoint_format: 'marlin' }, 'marlin'],
  ['gptq', { bits: 5 }, '5 bits'],
  ['gptq', { quant_method: 'bitsandbytes' }, 'bitsandbytes'],
  ['awq', { version: 'gemv' }, 'gemv'],
  ['ct-gptq', { transform_config: { config_groups: {} } }, 'rotated'],
  ['mlx-4', { mode: 'other' }, '"other"'],
])('%s with %j is refused by name', async (maker, settings, named) => {
  const path = await planted(fixture('packed', maker), { settings });
  await expect(openModel(path)).rejects.toMatchObject({
    code: 'unsupported-setting',
    message: expect.stringContaining(named),
  });
});
