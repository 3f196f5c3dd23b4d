import { statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { Shares } from '../../src/main/hosts/shares.ts';
import { ensureBuilt } from '../support/build.ts';
import { modelPath } from '../support/fixtures.ts';
import { harness, residualKernel, statuses, useFreshHome } from '../support/harness.ts';

useFreshHome();
beforeAll(() => ensureBuilt('renderer'), 300_000);

const inBrowser = (cacheMode: string) =>
  harness('debug', { request: { cacheMode }, run: { surface: 'browser', browser: { channel: 'chrome' } } });

test('a warm run fetches no weight bytes, and a cold one fetches them all', async () => {
  const size = statSync(join(modelPath('llama'), 'model.safetensors')).size;
  const respond = vi.spyOn(Shares.prototype, 'respond');
  onTestFinished(() => respond.mockRestore());
  /** Counted at the host, whatever the page says. */
  async function served(cacheMode: string) {
    respond.mockClear();
    const { cache } = await inBrowser(cacheMode);
    const queries = respond.mock.calls.map(([, request]) => new URL(request.url).searchParams);
    const lengths = queries
      .filter((query) => query.get('file') === 'model.safetensors')
      .map((query) => Number(query.get('length')));
    return { ...cache, servedBytes: lengths.reduce((sum, length) => sum + length, 0) };
  }
  expect(await served('warm')).toMatchObject({ mode: 'warm', state: 'cold', servedBytes: size });
  expect(await served('warm')).toMatchObject({ mode: 'warm', state: 'warm', servedBytes: 0, reusedBytes: size });
  expect(await served('cold')).toMatchObject({ mode: 'cold', state: 'cold', servedBytes: size, wipedBytes: size });
});

test('two commands can use the browser at once', async () => {
  const [first, second] = await Promise.all([inBrowser('cold'), inBrowser('cold')]);
  expect(second.output).toBe(first.output);
  expect(first).toMatchObject({
    surface: 'browser',
    output: expect.stringMatching(/\w/),
    browser: { requestedChannel: 'chrome' },
  });
});

const parity = (run = {}, patch = {}) => harness('verify', { request: { workload: 'parity' }, run, patch });

test('parity passes where both surfaces are the same, even in a fault', async () => {
  const result = await parity({}, { kernels: { residual: { source: residualKernel(1.5) } } });
  expect(statuses(result)).toEqual({ tokens: 'passed', boundaries: 'passed', output: 'passed' });
  expect(result.warnings).toEqual([expect.stringContaining('Both surfaces diverge')]);
});

test.each([
  ['browser', { model: { layers: { 1: { rope: { theta: 777 } } } } }, { boundary: 'q_post_rope', layer: 1 }],
  ['node', { kernels: { residual: { source: residualKernel(1.0005) } } }, { boundary: 'ffn_input', layer: 0 }],
])('parity locates a fault on the %s surface', async (surface, runtimeConfig, firstDivergence) => {
  const result = await parity({ [surface]: { runtimeConfig } });
  expect(result).toMatchObject({ verdict: 'failed', classification: 'surface-parity', firstDivergence });
  expect(result.summary).toContain(`The ${surface} surface is the one`);
});
