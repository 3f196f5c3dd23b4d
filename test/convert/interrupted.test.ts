import { cpSync, readdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { seededRandom } from '../../src/core/compute/random.ts';
import type { ConvertRequest } from '../../src/core/convert/conversion.ts';
import { cleanConversion } from '../../src/main/convert/output-files.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { errorsOf } from '../support/artifacts.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';
import { listing, replacement } from './replacement.ts';

/** Is told of each change to the disk just before it is made, and may throw. */
const disk = vi.hoisted(() => ({ onChange: (() => {}) as (kind: string) => void }));

vi.mock('node:fs/promises', async (importOriginal) => {
  const real = await importOriginal<typeof import('node:fs/promises')>();
  const watched =
    (kind: string, change: (...args: any[]) => Promise<unknown>) =>
    async (...args: unknown[]) => {
      disk.onChange(kind);
      return change(...args);
    };
  const open: typeof real.open = async (path, flags) => {
    if (flags !== 'wx') return real.open(path, flags);
    const handle = (await watched('create', real.open)(path, flags)) as Awaited<ReturnType<typeof real.open>>;
    return Object.assign(handle, { writeFile: watched('write', handle.writeFile.bind(handle)) });
  };
  const changes = (['mkdir', 'rename', 'link', 'copyFile', 'rm', 'rmdir'] as const).map((name) => [
    name,
    watched(name, real[name]),
  ]);
  return { ...real, open, ...Object.fromEntries(changes) };
});

beforeEach(() => void (disk.onChange = () => {}));

const systemError = (code: string) => Object.assign(new Error(code), { code, syscall: 'write' });

/** Copies of the folder as a kill would leave it before each change, apart from writes within a draft's file. */
async function statesDuring(folder: string, request: ConvertRequest) {
  const states: string[] = [];
  disk.onChange = (kind) => {
    if (kind === 'write') return;
    states.push(temporaryFolder());
    // A copy is new, so its journal would pass for that of a running conversion.
    cpSync(folder, states.at(-1)!, { recursive: true });
    for (const name of readdirSync(states.at(-1)!, { recursive: true }))
      utimesSync(join(states.at(-1)!, `${name}`), 0, 0);
  };
  await runConvert(request);
  disk.onChange = () => {};
  return states;
}

describe.each(['gguf', 'rdrr'])('a conversion to %s', (to) => {
  const source = modelPath('gpt2');

  test('that overwrites leaves the old model or the new one whole at every step, and can be cleaned', async () => {
    const { request, withOldModel, heldModel, expectTidy } = await replacement(to);
    const folder = withOldModel();
    const held: string[] = [];
    for (const state of await statesDuring(folder, request(folder))) {
      const model = await heldModel(state);
      await cleanConversion(request(state).out);
      await expectTidy(state, model);
      held.push(model);
    }
    expect(held.join(' ')).toMatch(/^(old ){4,}(new ){3,}new$/);
    await expectTidy(folder, 'new');
  });

  test('that overwrites and runs out of disk at 20 random moments leaves a whole model', async () => {
    const { request, withOldModel, heldModel, expectTidy } = await replacement(to);
    let [used, room] = [0, Infinity];
    disk.onChange = (kind) => {
      if (!kind.startsWith('rm') && ++used > room) throw systemError('ENOSPC');
    };
    await runConvert(request(withOldModel()));
    const [needed, random] = [used, seededRandom(1)];
    for (let attempt = 0; attempt < 20; attempt++) {
      const folder = withOldModel();
      [used, room] = [0, Math.floor(random() * needed)];
      await expect(runConvert(request(folder))).rejects.toMatchObject({ code: 'disk-full' });
      room = Infinity;
      const model = await heldModel(folder);
      await cleanConversion(request(folder).out).catch((error) => expect(error.code).toBe('nothing-to-clean'));
      await expectTidy(folder, model);
    }
  });

  test('that overwrites and is cancelled leaves the old model, and nothing else', async () => {
    const { request, withOldModel, expectTidy } = await replacement(to);
    const [folder, controller] = [withOldModel(), new AbortController()];
    const onProgress = ({ label }: { label: string }) => label.startsWith('Writing') && controller.abort();
    await expect(runConvert(request(folder), { signal: controller.signal, onProgress })).rejects.toMatchObject({
      code: 'cancelled',
    });
    await expectTidy(folder, 'old');
  });

  test('to a new path that is killed is called interrupted, and can be cleaned or overwritten', async () => {
    const folder = temporaryFolder();
    const request = { source, to, type: 'F16', out: join(folder, 'out') };
    const [early, , late] = await statesDuring(folder, request);
    for (const state of [early, late]) {
      const result = await runCheck({ path: join(state, 'out') });
      expect(errorsOf(result)).toMatchObject([{ code: 'interrupted-conversion' }]);
      expect(result.conversion).toMatchObject({ exited: false, complete: false });
    }
    await cleanConversion(join(early, 'out'));
    expect(readdirSync(early)).toEqual([]);
    const again = { ...request, out: join(late, 'out') };
    await expect(runConvert(again)).rejects.toMatchObject({ code: 'interrupted-conversion' });
    await runConvert({ ...again, overwrite: true });
    expect(listing(late)).toEqual(listing(folder));
  });

  test('is not started twice at once', async () => {
    const request = { source, to, type: 'F16', out: join(temporaryFolder(), 'out') };
    const outcomes = await Promise.allSettled([runConvert(request), runConvert(request)]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect((await runCheck({ path: request.out })).conversion.complete).toBe(true);
  });
});

test('a folder is replaced on a disk that has no hard links', async () => {
  const { request, withOldModel, expectTidy } = await replacement('rdrr');
  const folder = withOldModel();
  disk.onChange = (kind) => {
    if (kind === 'link') throw systemError('EPERM');
  };
  await runConvert(request(folder));
  await expectTidy(folder, 'new');
});

test('a GGUF that another program holds open keeps its report', async () => {
  const { request, withOldModel, expectTidy } = await replacement('gguf');
  const folder = withOldModel();
  let renames = 0;
  disk.onChange = (kind) => {
    if (kind === 'rename' && ++renames === 2) throw systemError('EPERM');
  };
  await expect(runConvert(request(folder))).rejects.toMatchObject({ code: 'unwritable' });
  await expectTidy(folder, 'old');
});
