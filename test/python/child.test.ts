import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Task } from '../../src/core/task.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { isAlive } from '../../src/main/process/is-alive.ts';
import { transformersChild } from '../../src/main/python/child.ts';
import { installedPythons } from '../../src/main/python/find-python.ts';
import { bareMachine, failing, LACKS_TORCH, REFUSES, serving, writeProgram } from '../support/fake-python.ts';
import { CLI, temporaryFolder } from '../support/fixtures.ts';
import { modelWith } from '../support/variants.ts';

const PATIENCE = { timeout: 60_000 };
const onPosix = describe.skipIf(process.platform === 'win32');

function diagnoseNovel(task: Task = {}) {
  const model = modelWith('llama', { model_type: 'novel' });
  return runDiagnosis({ candidate: model, reference: model }, {}, task);
}

async function startChild() {
  const child = await transformersChild({});
  onTestFinished(() => child.end());
}

/** A Python that takes a request and never answers. `asked` gives its process ID once it has one. */
function silentPython(bin: string) {
  const file = join(bin, 'pid');
  writeProgram(join(bin, 'python3'), serving(`fs.writeFileSync(${JSON.stringify(file)}, process.pid + '\\n');`));
  const asked = () => Number(/^\d+\n/.exec(readFileSync(file, 'utf8'))![0]);
  return { asked: () => vi.waitFor(asked, PATIENCE) };
}

/** In a container, nothing may reap an orphan. */
function hasEnded(pid: number) {
  const status = `/proc/${pid}/stat`;
  return !isAlive(pid) || (existsSync(status) && readFileSync(status, 'utf8').includes(') Z '));
}

onPosix('finding Python', () => {
  test('an architecture without a family, and no Python, names the one command', async () => {
    bareMachine();
    await expect(diagnoseNovel()).rejects.toMatchObject({
      code: 'missing-python',
      message: expect.stringMatching(/"novel".*not built in.*Python was not found.*GB: faultline setup python$/s),
      details: { architecture: 'novel', pythonOffer: { torch: 'cpu' } },
    });
  });

  test.each([
    ['a missing package', LACKS_TORCH, /python3 lacks .*'torch'/],
    ['another version of Transformers', failing("ImportError: cannot import name 'Part'", 1), /python3 lacks .*'Part'/],
    ["a version manager's empty shim", failing('pyenv: python3: command not found', 127), /Python was not found/],
  ])('%s gets the offer too', async (_, code, message) => {
    writeProgram(join(bareMachine().bin, 'python3'), code);
    await expect(transformersChild({})).rejects.toMatchObject({
      code: 'missing-python',
      message: expect.stringMatching(message),
      details: { pythonOffer: { torch: 'cpu' } },
    });
  });

  test('FAULTLINE_PYTHON is tried alone, with no offer', async () => {
    writeProgram(join(bareMachine().bin, 'python3'), REFUSES);
    vi.stubEnv('FAULTLINE_PYTHON', writeProgram(join(temporaryFolder(), 'python'), LACKS_TORCH));
    const error = await transformersChild({}).catch((failure) => failure);
    expect(error.message).toMatch(/'torch'.*pip install.*FAULTLINE_PYTHON/s);
    expect([error.code, error.details]).toEqual(['missing-python', {}]);
  });

  test('active environments come first, and a relative folder is never searched', () => {
    const { bin, home } = bareMachine();
    const [venv, conda, stranger] = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
    const own = [venv, conda, join(home, 'python')].map((folder) => writeProgram(join(folder, 'bin', 'python'), ''));
    for (const program of [join(bin, 'python3'), join(bin, 'python'), join(stranger, 'python3')])
      writeProgram(program, '');
    vi.stubEnv('VIRTUAL_ENV', venv);
    vi.stubEnv('CONDA_PREFIX', conda);
    vi.stubEnv('PATH', `${relative('.', stranger)}:${bin}`);
    expect(installedPythons()).toEqual([...own, join(bin, 'python3')]);
  });
});

onPosix('the child', () => {
  test("is the first Python with the packages, and its error is the user's message", async () => {
    const { bin, home } = bareMachine();
    writeProgram(join(home, 'python', 'bin', 'python'), LACKS_TORCH);
    writeProgram(join(bin, 'python3'), REFUSES);
    await startChild();
    await expect(diagnoseNovel()).rejects.toMatchObject({
      code: 'unsupported-architecture',
      message: expect.stringContaining('("novel"): The stand-in has no such model.'),
    });
  });

  test.each([
    [failing('Fatal Python error: Aborted', 134), /ended \(134\).*Fatal Python error/s],
    ["process.kill(process.pid, 'SIGKILL');", /memory runs out/],
  ])('says how it crashed: %s', async (crash, message) => {
    writeProgram(join(bareMachine().bin, 'python3'), serving(crash));
    await expect(diagnoseNovel()).rejects.toMatchObject({
      code: 'transformers-failed',
      message: expect.stringMatching(message),
    });
  });

  test('ends when the diagnosis is cancelled', async () => {
    const python = silentPython(bareMachine().bin);
    const controller = new AbortController();
    const outcome = diagnoseNovel({ signal: controller.signal }).catch((error) => error.name);
    const pid = await python.asked();
    controller.abort();
    expect(await outcome).toBe('AbortError');
    await expect.poll(() => hasEnded(pid), PATIENCE).toBe(true);
  });

  test('ends when Faultline is killed', async () => {
    const python = silentPython(bareMachine().bin);
    const model = modelWith('llama', { model_type: 'novel' });
    const parent = spawn(process.execPath, [CLI, 'diagnose', model, '--reference', model]);
    const pid = await python.asked().finally(() => parent.kill('SIGKILL'));
    await expect.poll(() => hasEnded(pid), PATIENCE).toBe(true);
  });
});
