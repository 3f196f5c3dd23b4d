import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { doctorText } from '../../src/cli/text/doctor.ts';
import { findDependencies } from '../../src/main/capture/find-dependencies.ts';
import { LIBRARY } from '../../src/main/capture/llama-cpp/installation.ts';
import { ensureBuilt } from '../support/build.ts';
import { bareMachine, failing, writeProgram } from '../support/fake-python.ts';
import { CLI, temporaryFolder } from '../support/fixtures.ts';

const found = async () => Object.fromEntries((await findDependencies()).map((each) => [each.id, each]));

describe.skipIf(process.platform === 'win32')('doctor', () => {
  let bin: string;
  beforeEach(() => {
    ({ bin } = bareMachine());
    for (const name of ['FAULTLINE_LLAMA_CPP', 'CXX']) vi.stubEnv(name, undefined);
  });

  test('on a bare machine it is green, and says how to get each thing', () => {
    ensureBuilt();
    const { status, stdout } = spawnSync(process.execPath, [CLI, 'doctor', '--json'], { encoding: 'utf8' });
    const { result } = JSON.parse(stdout);
    expect([status, result.dependencies.at(-1).id]).toEqual([0, 'webgpu']);
    const text = doctorText(result);
    expect(text).toMatch(/^llama\.cpp +missing .*\n.*install.* llama\.cpp$/m);
    expect(text).toMatch(/^Transformers +missing .*\n.*faultline setup python$/m);
    expect(text).toMatch(/^MLX +missing .*\n.*pip install "?mlx-lm/m);
  });

  test('each runtime is found in the Python that has all of it, and a chosen Python is the only one', async () => {
    const active = temporaryFolder();
    vi.stubEnv('VIRTUAL_ENV', active);
    const first = writeProgram(join(active, 'bin', 'python'), failing('python=3.12.1\ntransformers=5.0\nmlx=1', 0));
    const second = writeProgram(join(bin, 'python3'), failing('python=3.9.6\nmlx=0.30.1\nmlx_lm', 0));
    expect(await found()).toMatchObject({
      python: { status: 'found', detail: `3.12.1 in ${first}; 3.9.6 in ${second}` },
      mlx: { status: 'found', detail: `0.30.1 in ${second}` },
      transformers: { status: 'missing' },
    });
    vi.stubEnv('FAULTLINE_PYTHON', second);
    expect(await found()).toMatchObject({
      python: { status: 'limited' },
      transformers: { command: 'pip install torch transformers safetensors' },
    });
    vi.stubEnv('FAULTLINE_PYTHON', writeProgram(join(bin, 'shim'), failing('no such version', 127)));
    expect((await found()).python.detail).toContain('which does not run');
  });

  test('llama.cpp is limited until whole tensors can be recorded', async () => {
    const prefix = temporaryFolder();
    vi.stubEnv('FAULTLINE_LLAMA_CPP', prefix);
    expect((await found())['llama.cpp'].detail).toContain('none of its programs');
    writeProgram(join(prefix, 'bin', 'llama-cli'), '');
    expect((await found())['llama.cpp'].detail).toContain(`there is no ${LIBRARY}`);
    for (const folder of ['lib', 'include']) mkdirSync(join(prefix, folder));
    for (const file of [`lib/${LIBRARY}`, 'include/llama.h', 'include/ggml.h']) writeFileSync(join(prefix, file), '');
    expect((await found())['llama.cpp'].remedy).toContain('c++');
    writeProgram(join(bin, 'c++'), '');
    expect((await found())['llama.cpp']).toMatchObject({ status: 'found', detail: join(prefix, 'bin') });
  });
});
