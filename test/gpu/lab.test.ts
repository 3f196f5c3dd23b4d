import { expect, test } from 'vitest';
import { OPERATIONS, type KernelName } from '../../src/core/config/kernels.ts';
import { runLab } from '../../src/core/gpu/lab/run-lab.ts';
import { loadWgslFiles } from '../../src/core/gpu/pipelines.ts';
import { builtInSource } from '../../src/core/gpu/shader.ts';
import type { Tokenizer } from '../../src/core/model/model.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { familyPath } from '../support/families.ts';
import { modelPath } from '../support/fixtures.ts';
import { useDevice } from '../support/gpu.ts';

const device = useDevice();

async function lab(operation: KernelName, { family = 'qwen3', layer = 1, edit = (source: string) => source } = {}) {
  const model = await applyModelPatch(await openModel(modelPath(family)), { logitSoftcap: 30 });
  const source = edit(builtInSource(await loadWgslFiles(), operation, 'thread'));
  return runLab(device(), model, { operation, variant: 'thread', source, layer, prompt: 'Ada has a green owl.' });
}

const PRODUCTS = ['q_proj', 'k_proj', 'v', 'attention_output', 'ffn_gate', 'ffn_up', 'ffn_output'];
const STEPS: Partial<Record<KernelName, string[]>> = {
  embed: ['embeddings'],
  norm: ['input_norm', 'q_pre_rope', 'k_pre_rope', 'ffn_input'],
  matmul: PRODUCTS,
  matvec: PRODUCTS,
  rope: ['q_post_rope', 'k_post_rope'],
  kv_store: ['k_post_rope', 'v'],
  attention: ['attention_core'],
  activation: ['ffn_activation'],
  residual: ['attention_residual', 'layer_output'],
  softcap: ['logits'],
  sample: ['logits'],
};

/** With the fixture of a family that has the kernel, and a layer of it. */
const FAMILY_STEPS: [KernelName, string, number, string[]][] = [
  ['scale', 'granite', 1, ['attention_residual', 'layer_output']],
  ['residual', 'granite', 1, ['attention_residual', 'layer_output']],
  ['select', 'deepseek-v3', 1, ['keys']],
  ['attention', 'deepseek-v3', 1, ['attention_core']],
  ['kv_store', 'deepseek-v3', 1, ['turned_keys', 'v_b_proj']],
  ['router', 'deepseek-v3', 1, ['expert_weights']],
  ['experts', 'gpt-oss-mxfp4', 1, ['ffn_output']],
  ['attention', 'gpt-oss', 1, ['attention_core']],
  ['convolution', 'qwen3-5', 0, ['conv_output']],
  ['delta_rule', 'qwen3-5', 0, ['recurrence_output']],
];

test.each(Object.keys(STEPS) as KernelName[])(
  'the built-in %s passes on each step of the layer that uses it',
  async (operation) => {
    const { passed, steps } = await lab(operation);
    expect(steps.map(({ name }) => name.replace('layers.1.', ''))).toEqual(STEPS[operation]);
    expect(passed).toBe(true);
    for (const { min, median, max } of Object.values(steps[0].milliseconds)) {
      expect([min > 0, min <= median, median <= max]).toEqual([true, true, true]);
    }
  },
);

test.each(FAMILY_STEPS)('so does %s in %s', async (operation, family, layer, names) => {
  // The fixtures have no tokenizer.
  const tokenizer = async () => ({ encode: () => [3, 1, 4, 1, 5] }) as unknown as Tokenizer;
  const model = { ...(await openModel(familyPath(family))), tokenizer };
  const source = builtInSource(await loadWgslFiles(), operation, 'thread');
  const { passed, steps } = await runLab(device(), model, { operation, variant: 'thread', source, layer, prompt: '' });
  expect(steps.map(({ name }) => name)).toEqual(names.map((name) => `layers.${layer}.${name}`));
  expect(passed).toBe(true);
});

test('those are all the kernels', () => {
  expect(new Set([...Object.keys(STEPS), ...FAMILY_STEPS.map(([operation]) => operation)])).toEqual(
    new Set(OPERATIONS),
  );
});

test('a wrong kernel fails, with the place of its worst value', async () => {
  const edit = (source: string) => source.replace('branch[index]', 'branch[index] + f32(index == 515u)');
  const { passed, steps } = await lab('residual', { edit });
  expect(passed).toBe(false);
  expect(steps[0].worst).toMatchObject({ row: 2, column: 3 });
});

test('a kernel that the model lacks, and a layer that it lacks, are refused', async () => {
  await expect(lab('rope', { family: 'gpt2' })).rejects.toMatchObject({ code: 'kernel-unused' });
  await expect(lab('norm', { layer: 3 })).rejects.toMatchObject({ code: 'bad-layer' });
});
