import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { parseGraph, RecordingPlan } from '../../src/core/importers/llama-cpp/whole-nodes.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { differWhenWatched } from '../../src/core/importers/watching.ts';
import { captureWithLlamaCpp } from '../../src/main/capture/llama-cpp.ts';
import { readFlags } from '../../src/main/capture/llama-cpp/flags.ts';
import { findInstallation, LIBRARY } from '../../src/main/capture/llama-cpp/installation.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { writeProgram } from '../support/fake-python.ts';
import { familyGguf } from '../support/families.ts';
import { fixture, temporaryFolder } from '../support/fixtures.ts';
import { folderWith, writeFiles } from '../support/investigation.ts';
import { againstOwnRun } from '../support/whole-recordings.ts';

test.each(['granite', 'deepseek-v3', 'qwen3-5-runnable'])("llama.cpp's whole nodes of %s are placed", async (name) => {
  const [graph, nodes] = ['graph.tsv', 'nodes.f32'].map((part) =>
    gunzipSync(readFileSync(fixture('recorders', `${name}.${part}.gz`))),
  );
  const model = await openModel(familyGguf(name));
  const trace = await new RecordingPlan(parseGraph(graph.toString()), model).read(memorySource('nodes', nodes));
  const { lacking, worst } = await againstOwnRun(model, trace);
  expect(lacking).toEqual([]);
  expect(worst.error, worst.name).toBeLessThan(0.01);
  expect(trace.metadata).toMatchObject({ backend: 'CPU', promptTokens: trace.tokens!.length - 1 });
});

describe("llama.cpp's flags", () => {
  test('become settings', () => {
    expect(readFlags('-fa -ngl 7 --rope_scale 4 -ts 3/1 --temp 0 -nkvo'.split(' '))).toEqual({
      settings: [
        'flash_attn_type=1',
        'n_gpu_layers=7',
        'rope_freq_scale=0.25',
        'tensor_split=3',
        'tensor_split=1',
        'offload_kqv=0',
      ],
      idle: ['--temp'],
    });
    expect(readFlags(['-t', '1', '--lora', 'a.gguf']).unknown).toBe('--lora');
  });

  test.each([
    ['-ngl many', 'does not take "many"'],
    ['-c', 'needs a value'],
    ['-p Ada', 'with --prompt'],
    ['sky is', 'in quotes'],
    ['--override-kv a=float', 'does not take'],
  ])('%s is refused', (flags, words) => {
    expect(() => readFlags(flags.split(' '))).toThrow(words);
  });
});

test.skipIf(process.platform === 'win32')("only an installation's own headers count", () => {
  const installed = folderWith({
    'bin/llama-cli': '',
    [`lib/${LIBRARY}`]: '',
    'include/llama.h': '',
    'include/ggml.h': '',
  });
  expect(findInstallation(installed)).toMatchObject({ includes: [join(installed, 'include')] });

  const checkout = folderWith({ [`build/bin/${LIBRARY}`]: '', 'include/llama.h': '', 'ggml/include/ggml.h': '' });
  writeFiles(checkout, { 'build/CMakeCache.txt': `llama.cpp_SOURCE_DIR:STATIC=${checkout}\n` });
  expect(findInstallation(checkout)).toMatchObject({ libraries: join(checkout, 'build', 'bin') });

  const unpacked = folderWith({ [`bin/${LIBRARY}`]: '', 'include/llama.h': '', 'include/ggml.h': '' });
  expect(findInstallation(join(unpacked, 'bin'))).toContain('comes without llama.h');
});

test.skipIf(process.platform === 'win32')(
  'with no library, the log is read, and a note says what is lost',
  async () => {
    const log = JSON.stringify(fixture('logs', 'llama-f16.log'));
    const code = `if (process.argv[2] === '--version') console.error('version: 9222 (3c585b3)');
    else fs.writeSync(1, fs.readFileSync(${log}));`;
    const binary = writeProgram(join(temporaryFolder(), 'llama-eval-callback'), code);
    const request = { prompt: 'Ada', decodeSteps: 2, sampling: GREEDY };
    const { metadata } = await captureWithLlamaCpp(fixture('gguf', 'llama-q4_k_m.gguf'), request, { binary });
    expect(metadata.runtime).toBe('llama.cpp 9222 (3c585b3)');
    expect(metadata.notes?.join()).toMatch(/there is no libllama.*1% of the values and has no decode steps/);
  },
);

test('a run that differs once it is watched is noticed, and rounding is not', () => {
  const trace = { tokens: [1, 2, 3], recordings: new Map(), metadata: { promptTokens: 2 } };
  const watched = new Float32Array(200).map((_, at) => Math.sin(at));
  const differs = (change: (value: number, at: number) => number) =>
    differWhenWatched(
      [watched.map(change), watched].map(({ buffer }) => new Uint8Array(buffer)),
      trace,
      false,
    );
  expect(differs((value, at) => value + 0.01 * Math.cos(at ** 2))).toBe(false);
  expect(differs((value) => 1.1 * value)).toBe(true);
  expect(differs((value, at) => (at === 150 ? NaN : value))).toBe(true);
});
