import { existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test, vi } from 'vitest';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { runCapture } from '../../src/main/diagnosis/run-capture.ts';
import { leaveOwnFolder, typedPath } from '../../src/main/files/typed-path.ts';
import { writeUserFile } from '../../src/main/files/user-file.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { harness } from '../support/harness.ts';

const NEW = new TextEncoder().encode('new');
const capture = (out: string) => runCapture({ model: 'demo', with: 'cpu', prompt: 'Ada', decodeSteps: 0, out });

test("a user's file is replaced only on request, and stays as private as it was", async () => {
  const folder = temporaryFolder();
  const path = join(folder, 'report.md');
  writeFileSync(path, 'old', { mode: 0o600 });
  const { mode } = statSync(path);
  await expect(writeUserFile(path, NEW, { overwrite: false })).rejects.toMatchObject({ code: 'output-exists' });
  expect(readFileSync(path, 'utf8')).toBe('old');
  await writeUserFile(path, NEW, { overwrite: true });
  expect([readFileSync(path, 'utf8'), statSync(path).mode, readdirSync(folder)]).toEqual(['new', mode, ['report.md']]);
});

test('a folder or a link is never replaced', async () => {
  const folder = temporaryFolder();
  symlinkSync(join(folder, 'absent'), join(folder, 'link'));
  for (const path of [folder, join(folder, 'link')]) {
    await expect(writeUserFile(path, NEW, { overwrite: true })).rejects.toMatchObject({ code: 'output-exists' });
  }
});

test("capture replaces a trace file, but not another runtime's log", async () => {
  const [trace, log] = ['run.safetensors', 'run.log'].map((name) => join(temporaryFolder(), name));
  await capture(trace);
  await capture(trace);
  writeFileSync(log, 'ggml_debug: inp_embd = (f32) GET_ROWS(token_embd.weight{4, 4, 1, 1}) = {4, 1, 1, 1}\n');
  await expect(capture(log)).rejects.toMatchObject({ code: 'output-exists' });
});

test('a baseline is not saved over a file of another kind', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const saveBaseline = join(temporaryFolder(), 'package.json');
  writeFileSync(saveBaseline, '{"name": "mine"}');
  await expect(harness('bench', { run: { bench: { saveBaseline } } })).rejects.toMatchObject({ code: 'output-exists' });
  expect(readFileSync(saveBaseline, 'utf8')).toBe('{"name": "mine"}');
});

test('an output that begins with ~ goes in the home folder', async () => {
  const home = temporaryFolder();
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
  await runConvert({ source: 'demo', to: 'gguf', type: 'F16', out: '~/x.gguf' });
  await capture('~/x.safetensors');
  expect([existsSync(join(home, 'x.gguf')), existsSync(join(home, 'x.safetensors'))]).toEqual([true, true]);
});

test("a bare name is in the working folder, unless a window was opened in Faultline's own", () => {
  const spaced = join(temporaryFolder(), 'my model');
  expect([` "${spaced}" `, pathToFileURL(spaced).href].map((text) => typedPath(text))).toEqual([spaced, spaced]);
  expect(typedPath('x.gguf')).toBe(resolve('x.gguf'));
  leaveOwnFolder();
  expect(typedPath('x.gguf')).toBe(join(homedir(), 'x.gguf'));
});
