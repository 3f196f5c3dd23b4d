import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { cleanConversion } from '../../src/main/convert/output-files.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { errorsOf } from '../support/artifacts.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';

/** Every change to the disk fails once `left` of them have been made, as when it fills or the process dies. */
const disk = vi.hoisted(() => ({ left: Infinity }));

vi.mock('node:fs/promises', async (importOriginal) => {
  const real = await importOriginal<typeof import('node:fs/promises')>();
  const failing =
    (change: (...args: any[]) => Promise<unknown>) =>
    async (...args: unknown[]) => {
      if (disk.left-- > 0) return change(...args);
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC', syscall: 'write' });
    };
  const open: typeof real.open = async (path, flags) => {
    if (flags !== 'wx') return real.open(path, flags);
    const handle = (await failing(real.open)(path, flags)) as Awaited<ReturnType<typeof real.open>>;
    return Object.assign(handle, { sync: failing(handle.sync.bind(handle)) });
  };
  return { ...real, open, rename: failing(real.rename), rm: failing(real.rm) };
});

const source = modelPath('gpt2');

async function failAfter(changes: number, request: Parameters<typeof runConvert>[0]) {
  disk.left = changes;
  const failure = await runConvert(request).then(
    () => null,
    (error) => error,
  );
  disk.left = Infinity;
  return failure;
}

describe.each(['gguf', 'rdrr'])('a conversion to %s', (to) => {
  test('that stops at any step is called interrupted, and can be cleaned', async () => {
    let changes = 1;
    for (; ; changes++) {
      const folder = temporaryFolder();
      const out = join(folder, 'out');
      const failure = await failAfter(changes, { source, to, type: 'F16', out });
      if (!failure) break;
      expect(failure.code).toBe('disk-full');
      const result = await runCheck({ path: out });
      expect(errorsOf(result)[0]).toMatchObject({
        code: 'interrupted-conversion',
        message: expect.stringContaining('was interrupted'),
      });
      expect(result.conversion).toMatchObject({ exited: false, complete: false });
      await cleanConversion(out);
      expect(readdirSync(folder)).toEqual([]);
    }
    expect(changes).toBeGreaterThan(8);
  });

  test('that stops while it overwrites can be overwritten in turn', async () => {
    const request = { source, to, type: 'F16', out: join(temporaryFolder(), 'out'), overwrite: true };
    await runConvert(request);
    for (const changes of [5, 2, 8]) {
      expect(await failAfter(changes, request)).toMatchObject({ code: 'disk-full' });
      expect((await runCheck({ path: request.out })).conversion.complete).toBe(false);
    }
    await expect(runConvert({ ...request, overwrite: false })).rejects.toMatchObject({
      code: 'interrupted-conversion',
    });
    expect((await runConvert(request)).conversion.complete).toBe(true);
  });

  test('that is cancelled is unfinished', async () => {
    const controller = new AbortController();
    const out = join(temporaryFolder(), 'out');
    const onProgress = ({ label }: { label: string }) => label.startsWith('Writing') && controller.abort();
    await expect(
      runConvert({ source, to, type: 'F16', out }, { signal: controller.signal, onProgress }),
    ).rejects.toMatchObject({ code: 'cancelled' });
    expect((await runCheck({ path: out })).verdict).toBe('damaged');
  });

  test('is not started twice at once', async () => {
    const request = { source, to, type: 'F16', out: join(temporaryFolder(), 'out') };
    const outcomes = await Promise.allSettled([runConvert(request), runConvert(request)]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect((await runCheck({ path: request.out })).conversion.complete).toBe(true);
  });
});
