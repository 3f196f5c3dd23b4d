import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { runCapture } from '../../src/main/diagnosis/run-capture.ts';
import { temporaryFolder } from '../support/fixtures.ts';

// A folder named "refused" behaves as one under /proc does, where a recursive mkdir tries again for ever.
vi.mock('node:fs/promises', async (original) => {
  const real = await original<typeof import('node:fs/promises')>();
  const mkdir = async (path: string, options?: { recursive?: boolean }) => {
    if (!path.includes('refused')) return real.mkdir(path, options);
    if (options?.recursive) return new Promise(() => {});
    throw Object.assign(new Error('no such file or directory'), { code: 'ENOENT' });
  };
  return { ...real, mkdir };
});

const captureTo = (out: string) => runCapture({ model: 'demo', with: 'cpu', prompt: 'Ada', decodeSteps: 0, out });

test('capture makes the folders of its --out, and says so where it cannot', async () => {
  const out = join(temporaryFolder(), 'new', 'deeper', 'run.safetensors');
  await captureTo(out);
  expect(existsSync(out)).toBe(true);
  await expect(captureTo(join(temporaryFolder(), 'refused', 'run.safetensors'))).rejects.toMatchObject({
    code: 'write-failed',
  });
});
