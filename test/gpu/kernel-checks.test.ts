import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { KERNEL_VARIANTS, OPERATIONS, type KernelName } from '../../src/core/config/kernels.ts';
import { runKernelChecks } from '../../src/core/gpu/checks/run-checks.ts';
import { selectKernel } from '../../src/core/gpu/variants.ts';
import { ROOT } from '../support/fixtures.ts';
import { useDevice } from '../support/gpu.ts';

const device = useDevice();
const MIB = 1 << 20;

describe('every variant agrees with the CPU under a 1 MiB binding limit, and past 65,535 workgroups', () => {
  test.each(OPERATIONS)('%s', { timeout: 600_000 }, async (operation) => {
    const { checks } = await runKernelChecks(device(), { operations: [operation], kernels: { maxBindingBytes: MIB } });
    expect(checks.filter(({ status }) => status !== 'passed')).toEqual([]);
    const variantsWhere = (kept: typeof checks) => [...new Set(kept.map(({ variant }) => variant))];
    expect(variantsWhere(checks.filter(({ maxBindingBytes }) => maxBindingBytes === MIB))).toEqual(
      KERNEL_VARIANTS[operation],
    );
    // Sampling takes one workgroup at any size.
    const large = checks.filter(({ workgroups }) => workgroups > 65535);
    expect(variantsWhere(large)).toEqual(operation === 'sample' ? [] : KERNEL_VARIANTS[operation]);
  });
});

describe('a replacement with a well-known mistake fails the case that is meant to catch it', () => {
  const cases: [KernelName, string, string, string][] = [
    ['softcap', 'thread_index(id)', 'id.x', 'past 65,535 workgroups'],
    ['activation', 'select(x, 0.0, x < 0.0)', 'select(0.0, x, x > 0.0)', 'relu, extreme values'],
    ['kv_store', 'at_precision(value)', 'value', 'F16 edges'],
    ['embed', ' - params.first_row', '', 'a split table'],
    ['sample', 'var token = 1u', 'var token = 1u << 20u', '50,257 logits'],
  ];
  test.each(cases)('%s', async (operation, right, wrong, name) => {
    const source = readFileSync(join(ROOT, 'kernels', operation, 'thread.wgsl'), 'utf8').replace(right, wrong);
    const { checks } = await runKernelChecks(device(), {
      kernels: { [operation]: { source } },
      replacementsOnly: true,
    });
    expect(checks.find((check) => check.name === name)).toMatchObject({ status: 'failed', replaced: true });
  });

  test('but one with no code for a setting skips its cases, and passes the others', async () => {
    const source = readFileSync(join(ROOT, 'kernels/rope/thread.wgsl'), 'utf8').replace(' - params.first_dim', '');
    const { failed, checks } = await runKernelChecks(device(), {
      kernels: { rope: { source } },
      replacementsOnly: true,
    });
    const skipped = checks.filter(({ status }) => status === 'skipped');
    expect(skipped.map(({ problem }) => problem)).toEqual(
      Array(2).fill(expect.stringContaining('never uses first_dim')),
    );
    expect(failed).toBe(0);
  });

  test('and one that does not compile fails rather than throws', async () => {
    const result = await runKernelChecks(device(), {
      kernels: { rope: { source: 'fn main( {', layers: [] } },
      replacementsOnly: true,
    });
    expect(result).toMatchObject({ passed: 0, failed: 1, checks: [{ name: 'compiles' }] });
  });
});

test('the rule chooses by adapter, and the config overrides it for its layers', () => {
  expect(selectKernel({}, 'matvec', 0, true).variant).toBe('blocked');
  expect(selectKernel({}, 'matvec', 0, false).variant).toBe('workgroup');
  const config = { matvec: { source: 'mine', layers: [1] } };
  expect(selectKernel(config, 'matvec', 1, false)).toEqual({ variant: 'thread', source: 'mine' });
  for (const layer of [0, null])
    expect(selectKernel(config, 'matvec', layer, false)).toEqual({ variant: 'workgroup', source: null });
});
