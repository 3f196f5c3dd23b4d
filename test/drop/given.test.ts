import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeEach, expect, test, vi } from 'vitest';
import { readGiven } from '../../src/main/library/read-given.ts';
import { runtimeFor } from '../../src/main/library/runtime-for.ts';
import { writeProgram } from '../support/fake-python.ts';
import { fixture, modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { listening } from '../support/local-server.ts';

const GGUF = fixture('gguf', 'llama-q4_k_m.gguf');
const LOG = fixture('logs', 'llama-f16.log');
const RESPONSE = JSON.stringify({ object: 'text_completion', choices: [{ text: 'owl' }] });

beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', temporaryFolder()));

test.each([
  [` "${GGUF}"\n`, 'file', GGUF],
  [pathToFileURL(modelPath('qwen2')).href, 'file', modelPath('qwen2')],
  ['https://huggingface.co/me/tiny', 'file', 'hf:me/tiny'],
  ['ollama:tiny:latest', 'file', 'ollama:tiny:latest'],
  [tracePath('llama'), 'dumps', tracePath('llama')],
  [RESPONSE, 'server', `text:${RESPONSE}`],
  [' the the the\n', 'server', 'text: the the the\n'],
])('%j is known for what it is', async (text, way, candidate) => {
  expect(await readGiven(text)).toEqual({ way, request: { candidate } });
});

test('an address is taken alone or from curl, and is not contacted', async () => {
  let requests = 0;
  const candidate = await listening((_, response) => response.end(String(++requests)));
  expect(await readGiven(`${candidate}/v1/completions`)).toEqual({ way: 'server', request: { candidate } });
  const curl = await readGiven(`curl -s ${candidate} \\\n -H "Authorization: Bearer secret"`);
  expect(curl).toEqual({ way: 'server', request: { candidate }, note: 'Only the address is used.' });
  await expect(readGiven(candidate.replace('//', '//me:secret@'))).rejects.toThrow('no password');
  expect(requests).toBe(0);
});

test("a runtime's command gives its model, prompt and flags, and what is left out is named", async () => {
  const program = join(temporaryFolder(), 'llama-cli').replaceAll('\\', '/');
  const command = `$ GGML_X=1 ${program} -m "a b.gguf" \\\n  -ngl 99 -p 'Ada | Ben' -n 8 --rope-freq-base 1 2>&1 | tee log`;
  expect(await readGiven(command)).toEqual({
    way: 'runtime',
    request: {
      with: 'llama.cpp',
      program: join(program),
      candidate: 'a b.gguf',
      prompt: 'Ada | Ben',
      arguments: ['-ngl', '99', '--rope-freq-base', '1'],
    },
    note: 'The run will be without GGML_X.',
  });
  expect(await readGiven('python -m mlx_lm.generate --model mine --kv-bits 4')).toEqual({
    way: 'runtime',
    request: { with: 'mlx', candidate: 'mine' },
    note: 'The run will be without --kv-bits.',
  });
  expect(await readGiven('ONNX Runtime')).toEqual({ way: 'runtime', request: { with: 'onnx' } });
});

test.skipIf(process.platform === 'win32')(
  'a build of llama.cpp is a runtime, but a model beside it is not',
  async () => {
    const build = temporaryFolder();
    const program = writeProgram(join(build, 'bin', 'llama-cli'), '');
    for (const path of [build, program]) {
      expect(await readGiven([path])).toEqual({ way: 'runtime', request: { with: 'llama.cpp', program: path } });
    }
    cpSync(modelPath('gpt2'), build, { recursive: true });
    expect(await readGiven([build])).toEqual({ way: 'file', request: { candidate: build } });
  },
);

test('a pasted log becomes a file, a saved response is a server, and several things need roles', async () => {
  const log = readFileSync(LOG, 'utf8');
  const pasted: any = await readGiven(log);
  expect([pasted.way, readFileSync(pasted.request.candidate, 'utf8')]).toEqual(['dumps', log]);
  const candidate = join(temporaryFolder(), 'answer.json');
  writeFileSync(candidate, RESPONSE);
  expect(await readGiven([candidate])).toEqual({ way: 'server', request: { candidate } });
  expect(await readGiven(`${LOG}\r\n${GGUF}\r\n`)).toEqual({ paths: [LOG, GGUF] });
});

test.each(['nowhere.gguf', '/no such/folder', `${GGUF}\n/nowhere`])('%j is not taken for an answer', async (text) => {
  await expect(readGiven(text)).rejects.toMatchObject({ code: 'not-found' });
});

test.each([
  [GGUF, 'llama.cpp'],
  [fixture('packed', 'mlx-4'), 'mlx'],
  [fixture('packed', 'gptq'), 'transformers'],
  [modelPath('llama'), 'transformers'],
  ['hf:mlx-community/tiny-4bit', 'mlx'],
  ['hf:me/tiny-GGUF/tiny-q4_0.gguf', 'llama.cpp'],
  ['hf:onnx-community/tiny', 'onnx'],
  ['hf:', null],
  [LOG, null],
  ['nowhere', null],
])('the runtime for %s is %s', async (model, runtime) => {
  expect(await runtimeFor(model)).toBe(runtime);
});
