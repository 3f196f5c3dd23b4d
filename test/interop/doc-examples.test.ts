import { spawnSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { importTrace } from '../../src/core/importers/import-trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { resourcePath } from '../../src/main/files/paths.ts';
import { folderOf } from '../support/arrays.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { commandsOf, expectCommandsToRun, isForInterop, PAGES } from '../support/doc-commands.ts';
import { EXAMPLE_TRACE, examplesIn } from '../support/doc-examples.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { withLlamaServer } from '../support/server-process.ts';
import { python, run } from './transformers/record.ts';

const read = async (...parts: string[]) => importTrace(await locate(join(...parts)));

test.skipIf(spawnSync('cc', ['--version']).status !== 0)("the manual's C writes a trace", async () => {
  const main = `int main(void) {
    Tensor tensors[] = {{"embeddings", (float[]){0.5, -1}, 1}, {"logits", (float[]){1, 2, 3, 4}, 2}};
    return write_trace("run", (int32_t[]){3, 9}, 2, tensors, 2);
  }\n`;
  const cwd = folderOf({ 'example.c': examplesIn('c')[0] + main });
  await run('cc', ['-std=c99', '-Wall', '-Werror', 'example.c', '-o', 'example'], { cwd });
  await run(join(cwd, 'example'), { cwd });
  expect(await read(cwd, 'run')).toEqual(EXAMPLE_TRACE);
});

test.skipIf(!python)("the manual's Python writes traces", async () => {
  const cwd = folderOf({ 'example.py': examplesIn('python').join('\n') });
  for (const script of ['faultline_trace.py', 'faultline_modules.py']) cpSync(resourcePath(script), join(cwd, script));
  cpSync(modelPath('qwen3'), join(cwd, 'my-model'), { recursive: true });
  await run(python!, ['example.py'], { cwd });
  expect(await read(cwd, 'run.trace.safetensors')).toMatchObject({
    recordings: { size: 33 },
    metadata: { prompt: 'The sky is' },
  });
  const port = await diagnosisOf({ candidate: join(cwd, 'port.safetensors'), reference: modelPath('qwen3') });
  expect(port).toMatchObject({ verdict: 'match', gaps: [] });
});

const llamaCpp = process.env.FAULTLINE_LLAMA_CPP;

/** On a busy machine, llama.cpp often exits before its log is written out. Its user is then told to capture again. */
function untilLogIsWhole(command: string) {
  if (!command.startsWith('llama-eval-callback ')) return command;
  return `for attempt in $(seq 20); do ${command} || exit; grep -q result_output run.log && break; done`;
}

test.skipIf(!python || !llamaCpp).each(PAGES.filter((page) => commandsOf(page).some(isForInterop)))(
  'all the commands of %s run',
  // A page's server stands for one that is started here, on a free port.
  (page) => {
    const flags = page === 'docs/guide-server.md' ? ['--rope-freq-base', '10000'] : [];
    const path = `${process.env.PATH}${delimiter}${llamaCpp}`;
    return withLlamaServer(fixture('gguf', 'llama-q4_k_m.gguf'), flags, (server) =>
      expectCommandsToRun(page, commandsOf(page).map(untilLogIsWhole), { path, server }),
    );
  },
);
