import { beforeEach, expect, test, vi } from 'vitest';
import { FaultlineError } from '../../src/core/errors.ts';
import { openBrowserSurface } from '../../src/main/harness/surfaces/browser.ts';
import { openNodeSurface } from '../../src/main/harness/surfaces/node.ts';
import { harness, useFreshHome } from '../support/harness.ts';

vi.mock('../../src/main/harness/surfaces/node.ts', () => ({ openNodeSurface: vi.fn() }));
vi.mock('../../src/main/harness/surfaces/browser.ts', () => ({ openBrowserSurface: vi.fn() }));
useFreshHome();
beforeEach(() => void vi.resetAllMocks());

function failingSurface(name: string): any {
  return { name, close: vi.fn(), runInference: () => Promise.reject(new FaultlineError('gpu-device-lost', 'Lost.')) };
}
const runOn = (surface: string) => harness('debug', { run: { surface } });

test('auto takes the browser where Node has no adapter', async () => {
  vi.mocked(openBrowserSurface).mockResolvedValue(failingSurface('browser'));
  await expect(runOn('auto')).rejects.toMatchObject({ details: { surface: 'browser' } });
  await expect(runOn('node')).rejects.toMatchObject({ code: 'no-surface' });
});

test('auto does not try the browser after a failed run', async () => {
  const node = failingSurface('node');
  vi.mocked(openNodeSurface).mockResolvedValue(node);
  await expect(runOn('auto')).rejects.toMatchObject({ code: 'gpu-device-lost', details: { surface: 'node' } });
  expect(openBrowserSurface).not.toHaveBeenCalled();
  expect(node.close).toHaveBeenCalledOnce();
});

test('with neither, the message says how to get each', async () => {
  await expect(runOn('auto')).rejects.toThrow(/libvulkan1.*install chromium/);
});
