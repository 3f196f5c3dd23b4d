import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { spawn } from '@lydell/node-pty';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Progress } from '../../src/core/task.ts';
import { ownPython } from '../../src/main/python/find-python.ts';
import { setUpPython } from '../../src/main/python/set-up-python.ts';
import {
  bareMachine,
  failing,
  fakeUv,
  fetchingUv,
  LACKS_TORCH,
  REFUSES,
  writeProgram,
} from '../support/fake-python.ts';
import { CLI } from '../support/fixtures.ts';
import { modelWith } from '../support/variants.ts';

const onPosix = describe.skipIf(process.platform === 'win32');
const foldersIn = (home: string) => readdirSync(home).filter((name) => name !== 'python.lock');

function machineWithUv(uv = fakeUv()) {
  const { bin, home } = bareMachine();
  writeProgram(join(bin, 'uv'), uv);
  return home;
}

onPosix('setting up Python', () => {
  test('shows its progress, and leaves the new Python alone, in place of an old one and of a killed setup', async () => {
    const home = machineWithUv();
    const old = writeProgram(join(home, 'python', 'old'), '');
    writeProgram(join(home, 'python.draft', 'half'), '');
    const seen: Progress[] = [];
    const { program } = await setUpPython('cpu', { onProgress: (progress) => seen.push(progress) });
    expect([program, existsSync(program), existsSync(old)]).toEqual([ownPython().program, true, false]);
    expect(foldersIn(home)).toEqual(['python']);
    expect(seen).toContainEqual({ label: 'Downloading torch (3.15 MB)', done: 2 ** 20, total: 2 ** 22, unit: 'bytes' });
  });

  test.each([
    ['the install fails', fakeUv(REFUSES, failing('error: No space left on device', 2)), /No space left/],
    ['what was installed does not work', fakeUv(LACKS_TORCH), /No module named 'torch'/],
  ])('keeps the old one where %s', async (_, uv, message) => {
    const home = machineWithUv(uv);
    const before = readFileSync(writeProgram(ownPython().program, '// old'), 'utf8');
    await expect(setUpPython('cpu', {})).rejects.toMatchObject({
      code: 'python-setup-failed',
      message: expect.stringMatching(message),
    });
    expect([foldersIn(home), readFileSync(ownPython().program, 'utf8')]).toEqual([['python'], before]);
  });

  test('has no Python in its place while it runs, and leaves nothing when cancelled', async () => {
    const home = machineWithUv(fakeUv(REFUSES, 'setTimeout(() => {}, 100_000);'));
    const controller = new AbortController();
    let midway: string[] = [];
    const onProgress = ({ total }: Progress) => {
      if (!total) return;
      midway = foldersIn(home);
      controller.abort();
    };
    await expect(setUpPython('cpu', { signal: controller.signal, onProgress })).rejects.toThrow(/aborted/);
    expect([midway, foldersIn(home)]).toEqual([['python.draft'], []]);
  });

  test.skipIf(process.platform !== 'linux')("offers PyPI's torch where PyTorch's index is out of reach", async () => {
    const offline = failing('Failed to fetch: https://download.pytorch.org/whl/cpu/torch/', 2);
    machineWithUv(fakeUv(REFUSES, `if (args.includes('--torch-backend')) { ${offline} }`));
    await expect(setUpPython('cpu', {})).rejects.toMatchObject({
      message: expect.stringContaining('faultline setup python --torch pypi'),
      details: { pythonOffer: { torch: 'pypi' } },
    });
    expect(existsSync((await setUpPython('pypi', {})).program)).toBe(true);
  });

  test('without uv, has pip fetch it, or else says where to get it', async () => {
    const { bin } = bareMachine();
    await expect(setUpPython('cpu', {})).rejects.toMatchObject({
      code: 'missing-uv',
      message: expect.stringContaining('docs.astral.sh/uv'),
    });
    writeProgram(join(bin, 'python3'), fetchingUv(fakeUv()));
    expect(existsSync((await setUpPython('cpu', {})).program)).toBe(true);
  });
});

onPosix('the command line', () => {
  function diagnoseArguments() {
    const model = modelWith('llama', { model_type: 'novel' });
    return [CLI, 'diagnose', model, '--reference', model];
  }

  function inTerminal(args: string[], answer: string) {
    const terminal = spawn(process.execPath, args, { cols: 200, env: process.env });
    onTestFinished(() => terminal.kill());
    let output = '';
    terminal.onData((text) => {
      output += text;
      if (output.endsWith('[y/n] ')) terminal.write(`${answer}\r`);
    });
    return new Promise<string>((resolve) => terminal.onExit(() => resolve(output)));
  }

  test('asks in a terminal, with the size, and carries on only after a yes', async () => {
    machineWithUv();
    expect(await inTerminal(diagnoseArguments(), 'n')).toMatch(/1\.2 GB in .*\[y\/n\]/);
    expect(existsSync(ownPython().folder)).toBe(false);
    expect(await inTerminal(diagnoseArguments(), 'y')).toContain('The stand-in has no such model');
  });

  test('asks nothing without one, and the command that it names works', () => {
    machineWithUv();
    const refused = spawnSync(process.execPath, diagnoseArguments(), { input: 'y\n', encoding: 'utf8' });
    expect([refused.status, existsSync(ownPython().folder)]).toEqual([2, false]);
    const named = /: faultline (setup .*)/.exec(refused.stderr)![1].split(' ');
    const { stdout } = spawnSync(process.execPath, [CLI, ...named, '--json'], { encoding: 'utf8' });
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, result: { program: ownPython().program } });
  });
});
