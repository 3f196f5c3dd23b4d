import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { runCapture } from '../../src/main/diagnosis/run-capture.ts';
import { temporaryFolder } from '../support/fixtures.ts';

// A folder named "refused" behaves as one under /proc does, where a recursive mkdir tries again for ever.
vi.mock('node:fs', async (original) => {
  const real = await original<typeof import('node:fs')>();
  const mkdirSync = (path: string, options?: { recursive?: boolean }) => {
    if (!path.includes('refused')) return real.mkdirSync(path, options);
    const code = options?.recursive ? 'NEVER_RETURNS' : 'ENOENT';
    throw Object.assign(new Error('no such file or directory'), { code });
  };
  return { ...real, mkdirSync };
});

const captureTo = (out: string) => runCapture({ model: 'demo', with: 'cpu', prompt: 'Ada', decodeSteps: 0, out });

test('capture makes the folders of its --out, and says so where it cannot', async () => {
  const out = join(temporaryFolder(), 'new', 'deeper', 'run.safetensors');
  await captureTo(out);
  expect(existsSync(out)).toBe(true);
  await expect(captureTo(join(temporaryFolder(), 'refused', 'run.safetensors'))).rejects.toMatchObject({
    code: 'unwritable',
    message: expect.stringContaining('ENOENT'),
  });
});
