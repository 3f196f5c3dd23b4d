import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { importTrace } from '../../src/core/importers/import-trace.ts';
import { importLlamaCppLog } from '../../src/core/importers/llama-cpp/import-log.ts';
import type { SampledRecording } from '../../src/core/trace/trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, folderOf, transformersRun } from '../support/arrays.ts';
import { fixture } from '../support/fixtures.ts';
import { worstSampled } from '../support/recordings.ts';

const LOG = readFileSync(fixture('logs', 'llama-f16.log'), 'utf8');
const model = await openModel('demo');
const { trace: truth, dense } = await transformersRun('llama');
const parse = (text: string) => importLlamaCppLog(text, 'log', model);
const whole = parse(LOG);
const sampled = (name: string, trace = whole) => trace.recordings.get(name) as SampledRecording;
const errorOf = ({ recordings }: typeof whole) =>
  worstSampled(truth.recordings, new Map([...recordings].filter(([name]) => truth.recordings.has(name)))).error;

test("a real log holds Transformers' tokens and values at every boundary", () => {
  expect(whole.tokens).toEqual(truth.tokens!.slice(0, 23));
  expect([...truth.recordings.keys()].filter((name) => !whole.recordings.has(name))).toEqual([]);
  expect(errorOf(whole)).toBeLessThan(3e-3);
  expect(whole.metadata).toEqual({
    runtime: 'llama.cpp',
    precision: 'f32',
    kvPrecision: 'f16',
    matmulRounding: 'ggml',
  });
  expect(sampled('logits')).toMatchObject({ rows: [22], resolution: 5e-5, summary: { sum: -644.087219 } });
  expect([sampled('layers.2.attention_output').rows.length, sampled('layers.2.ffn_input').rows]).toEqual([23, [22]]);
});

test('without a model, the order of Q and K is told from what RoPE did', () => {
  expect(importLlamaCppLog(LOG, 'log')).toEqual(whole);
});

test.for([
  ['UTF-16 and CRLF', Buffer.from(`\uFEFF${LOG.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['colour codes', LOG.replace(/^(\S+) I /gm, '\x1b[34m$1\x1b[0m \x1b[32mI \x1b[0m')],
  [
    'the older prefix and indents',
    LOG.replaceAll('common_debug_cb_eval:', 'ggml_debug:').replace(/^ +/gm, ' '.repeat(37)).replaceAll('  ],', '],'),
  ],
  ['padded sums and sum_sq', LOG.replace(/sum = (.*)/g, 'sum    = $1\n    sum_sq = 1.0')],
  ["a backend's names", LOG.replaceAll('RMS_NORM(embd{', 'RMS_NORM(CPU#embd#0{')],
  [
    'a warm-up before it',
    LOG.replace(
      'common_debug',
      'common_debug_cb_eval: embd = (f32) GET_ROWS(token_embd.weight{256, 512, 1, 1}, inp_tokens{2, 1, 1, 1}}) = {256, 2, 1, 1}\n$&',
    ),
  ],
] as const)('reads the same with %s', async ([, contents]) => {
  expect(await importTrace(await locate(fileOf('any name', contents)), { model })).toEqual(whole);
});

test.each([
  ['CUDA', LOG.replaceAll('RMS_NORM(embd{', 'RMS_NORM(CUDA0#embd#0{')],
  ['Arm', LOG.replace('LLAMAFILE = 1', 'FP16_VA = 1')],
])('knows a run on %s', async (backend, contents) => {
  const trace = await importTrace(await locate(fileOf('run.log', contents)), { model });
  expect(trace).toEqual({ ...whole, metadata: { ...whole.metadata, backend } });
});

test("reads the README's form: leading values only, and no sums", () => {
  const trace = parse(LOG.replace(/\.\.\., +[-\d].*\]/g, '...]').replace(/^ +sum = .*\n/gm, ''));
  expect(sampled('embeddings', trace).samples).toEqual(sampled('embeddings').samples.filter(({ dim }) => dim < 3));
  expect(sampled('embeddings', trace).summary).toBeUndefined();
});

test('drops the sums of old builds, which cover only the printed values', () => {
  const old = LOG.replace(/(?<=\}\n)( +\[\n[^=]*)sum = \S+/g, (_, body: string) => {
    const printed = body.match(/-?\d+\.\d+/g)?.reduce((sum, value) => sum + Number(value), 0) ?? 0;
    return `${body}sum = ${printed.toFixed(6)}`;
  });
  expect(sampled('logits', parse(old))).toEqual({ ...sampled('logits'), summary: undefined });
});

test('a log cut anywhere gives only right values, and says that it stops early', async () => {
  const property = fc.property(fc.integer({ min: 6000, max: LOG.length - 400 }), (length) => {
    const trace = parse(LOG.slice(0, length));
    for (const [name, recording] of trace.recordings) {
      expect((recording as SampledRecording).summary ?? sampled(name).summary, name).toEqual(sampled(name).summary);
    }
    expect(errorOf(trace)).toBeLessThan(3e-3);
    const { notes, setAside } = trace.metadata;
    const said = trace.recordings.has('final_norm') ? notes : setAside?.map(({ what }) => what);
    expect(said).toEqual([expect.stringContaining('before the logits')]);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a NaN that ends the run inside attention is counted at its output', () => {
  const end = LOG.indexOf('sum = ', LOG.indexOf('__fattn__-1'));
  const trace = parse(`${LOG.slice(0, end)}sum = -nan\n0.00.1 E encountered NaN - aborting\n`);
  expect(sampled('layers.1.attention_output', trace)).toMatchObject({ samples: [], summary: { sum: NaN } });
});

test("reads the PyTorch hook's log by its module names", () => {
  const printed = (module: string, step: string) => {
    const { values, width } = dense(step);
    const numbers = (row: number, dims: number[]) => dims.map((dim) => values[row * width + dim].toFixed(4)).join(', ');
    const line = (row: number) =>
      `   [${numbers(row, [0, 1, 2])}, ..., ${numbers(row, [width - 3, width - 2, width - 1])}]`;
    const lines = [...[0, 1, 2].map(line), '   ...', ...[20, 21, 22].map(line)];
    return [
      `ggml_debug: ${module} = (f32)  ... = {torch.Size([1, 23, ${width}])}`,
      ' [',
      '  [',
      ...lines,
      '  ],',
      ' ]',
      '',
    ].join('\n');
  };
  const modules = {
    'model.layers.0_in': 'embeddings',
    'model.layers.1.self_attn.q_proj_out': 'layers.1.q_pre_rope',
    'model.layers.1.mlp_in': 'layers.1.ffn_input',
    lm_head_out: 'logits',
  };
  const trace = parse(
    Object.entries(modules)
      .map(([module, step]) => printed(module, step))
      .join('\n'),
  );
  expect([...trace.recordings.keys()].sort()).toEqual(Object.values(modules).sort());
  expect(errorOf(trace)).toBeLessThan(3e-3);
  expect(trace.metadata.matmulRounding).toBeUndefined();
});

test('reads --save-logits from its folder or any of its files', async () => {
  const folder = folderOf({
    'llamacpp-m.bin': new Uint8Array(Float32Array.of(0.5, -1).buffer),
    'llamacpp-m-tokens.bin': new Uint8Array(Int32Array.of(3, 9).buffer),
    'llamacpp-m-prompt.txt': 'prompt: a\nb\nn_tokens: 2\ntoken ids: 3, 9\n',
  });
  for (const path of [folder, join(folder, 'llamacpp-m.bin'), join(folder, 'llamacpp-m-prompt.txt')]) {
    const trace = (await importTrace(await locate(path)))!;
    expect(trace).toMatchObject({ tokens: [3, 9], metadata: { prompt: 'a\nb' } });
    expect(trace.recordings.get('logits')).toMatchObject({ rows: [1], values: Float32Array.of(0.5, -1) });
  }
});
