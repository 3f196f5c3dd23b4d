import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';
import { harness, residualKernel, statuses, useFreshHome } from '../support/harness.ts';

useFreshHome();

const ALL_PASSED = { artifact: 'passed', reference: 'passed', decode: 'passed', repeat: 'passed', output: 'passed' };

test('a sound model passes, also with a sound replacement kernel at F16 precision', async () => {
  expect(statuses(await harness('verify'))).toEqual(ALL_PASSED);
  const patch = {
    kernels: { residual: { source: residualKernel(1) } },
    model: { precision: { activations: 'f16', kvCache: 'f16' } },
  };
  expect(statuses(await harness('verify', { request: { modelId: modelPath('gemma3') }, patch }))).toEqual(ALL_PASSED);
});

test('damaged files fail, and are not run', async () => {
  const folder = temporaryFolder();
  cpSync(modelPath('llama'), folder, { recursive: true });
  const path = join(folder, 'model.safetensors');
  writeFileSync(path, readFileSync(path).subarray(0, -100));
  const result = await harness('verify', { request: { modelId: folder } });
  expect(result).toMatchObject({ verdict: 'failed', classification: 'artifact', failed: 1, skipped: 4, output: null });
  expect(result.summary).toContain('truncated');
});

test('a kernel that is 0.1% off in one layer fails at its boundary, although the text is right', async () => {
  const result = await harness('verify', {
    patch: { kernels: { residual: { source: residualKernel(1.001), layers: [1] } } },
  });
  expect(statuses(result)).toEqual({ ...ALL_PASSED, reference: 'failed' });
  expect(result).toMatchObject({ classification: 'numerics', firstDivergence: { boundary: 'ffn_input', layer: 1 } });
});

test('a kernel that does not compile fails the gate', async () => {
  const result = await harness('verify', { patch: { kernels: { residual: { source: 'fn main( {' } } } });
  expect(result).toMatchObject({ verdict: 'failed', summary: expect.stringContaining('kernel-compile') });
});

test('decode steps that differ from prefill fail', async () => {
  const result = await harness('verify', { patch: { model: { decode: { rope: { positions: { offset: 3 } } } } } });
  expect(statuses(result).decode).toBe('failed');
  expect(result.firstDivergence).toMatchObject({
    boundary: 'q_post_rope',
    layer: 0,
    token: result.metrics!.prefillTokens,
  });
});

test('collapsed output fails, even where the reference collapses too', async () => {
  const result = await harness('verify', { patch: { model: { logitFill: { from: 0, value: 0 } } } });
  expect(statuses(result).output).toBe('failed');
});

test('a replacement that never ran is named, so that a pass is not taken to cover it', async () => {
  const patch = { kernels: { rope: { source: '@compute @workgroup_size(1) fn main() {}' } } };
  const { warnings } = await harness('verify', { request: { modelId: modelPath('gpt2') }, patch });
  expect(warnings).toContainEqual(expect.stringContaining('replacement rope kernel never ran'));
});
