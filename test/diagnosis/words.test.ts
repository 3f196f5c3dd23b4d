// What a result says, in the terminal and the window.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkText } from '../../src/cli/text/artifacts.ts';
import { diagnosisText } from '../../src/cli/text/diagnosis.ts';
import { describeStageErrors } from '../../src/core/diagnosis/report/phrases.ts';
import { DEMOS } from '../../src/core/diagnosis/demos.ts';
import { NON_FINITE_ERROR, type DiagnosisRequest, type StageResult } from '../../src/core/diagnosis/result.ts';
import { FLAG_FIELDS, FLAG_SWITCHES, inWindowWords } from '../../src/core/flag-words.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { diagnoseTrace, diagnosisOf, faultyTrace, keepOnly, loadTrace, saved } from '../support/diagnosis.ts';
import { arraysOf, npzOf, stepsUnder } from '../support/dumps.ts';
import { fixture, modelPath, ROOT, tracePath } from '../support/fixtures.ts';
import { claiming } from './edit-trace.ts';

const flat = (text: string) => text.replace(/\s+/g, ' ');
const serverDemo = DEMOS.find(({ id }) => id === 'server')!.request;

describe('a match fits in 12 lines of 120 columns, with its limits', () => {
  const kinds: [string, () => Promise<Partial<DiagnosisRequest>>, RegExp][] = [
    ['a trace', async () => ({ candidate: tracePath('llama') }), /could have gone unseen/],
    [
      'a quantized model',
      async () => ({ candidate: fixture('gguf', 'llama-q4_k_m.gguf'), prompt: 'Ada has a green owl' }),
      /would pass as that.*quantization loss/,
    ],
    [
      'a log without its prompt',
      async () => ({ candidate: fixture('logs', 'llama-f16.log') }),
      /sampled values.*Tokenization was not checked.*KV cache/,
    ],
    [
      'a short prefill of logits alone',
      async () => {
        const trace = await faultyTrace('gemma3', {}, { prompt: 'Ada has', decodeSteps: 0 });
        return {
          candidate: saved(claiming(keepOnly(trace, /logits/), { prompt: undefined })),
          reference: modelPath('gemma3'),
        };
      },
      /says nothing of its layers.*sliding window/,
    ],
    [
      'a batch, dumped under names of its own',
      async () => {
        const trace = await faultyTrace('llama', {}, { prompt: 'Ada has a green owl', decodeSteps: 0 });
        const arrays = arraysOf(
          trace,
          stepsUnder(trace, { tokens: 'ids', embeddings: 'x0', layer_output: 'b{N}_res' }),
        );
        const twice = Object.entries(arrays).map(([name, { shape, data }]) => [
          name,
          {
            shape: [2, ...shape],
            data: (data instanceof Float32Array ? Float32Array : Int32Array).from([...data, ...data]),
          },
        ]);
        return { candidate: npzOf(Object.fromEntries(twice)) };
      },
      /Nothing after .* was compared.*All 2 rows match/,
    ],
    ['two traces', async () => ({ candidate: tracePath('llama'), reference: tracePath('llama') }), /no replay/],
    ['a server', async () => ({ ...serverDemo, runtimeConfig: undefined }), /In sequences of up to \d+ tokens/],
  ];

  test.each(kinds)('%s', async (_, request, limits) => {
    const result = await diagnosisOf({ candidate: '', reference: 'demo', ...(await request()) });
    const text = diagnosisText({ ...result, runId: '0123456789ab' });
    expect(text).toMatch(/^MATCH/);
    expect(text.split('\n').length, text).toBeLessThanOrEqual(12);
    expect(text.split('\n').filter((line) => line.length > 120)).toEqual([]);
    expect(flat(text)).toMatch(limits);
    expect(text).not.toMatch(/conversion report|Stop tokens/);
  });
});

test('what does not bear on a match is left to --verbose', async () => {
  const match = await diagnoseTrace(await loadTrace('llama'), 'llama');
  const result = { ...match, headroom: [{ name: 'layers.1.ffn_output', peak: 131_008, ratio: 0.5 }] };
  expect(diagnosisText(result)).not.toContain('F16');
  expect(flat(diagnosisText(result, { verbose: true }))).toMatch(/131,008, which overflows F16.*Stop tokens/);
  const check = { ...(await runCheck({ path: 'demo' })), warnings: [] };
  expect(checkText(check)).not.toMatch(/conversion/i);
  expect(checkText(check, { verbose: true })).toContain('No conversion report');
});

test("a fault is told as what, where and what to do, in the checkpoint's names", async () => {
  const trace = await faultyTrace('llama', { rope: { theta: 123 } }, { decodeSteps: 0 });
  const result = await diagnoseTrace(trace, 'llama');
  expect(flat(diagnosisText(result))).toMatch(
    /^DIVERGED.* Cause rope-theta: .* First seen at q_post_rope in layer 0: model\.layers\.0\.self_attn \(RoPE\) Where to look .* Fix .*rope_theta/,
  );
  const modules = Object.fromEntries(result.stages.map(({ name, module }) => [name, module]));
  expect(modules).toMatchObject({
    'layers.1.q_pre_rope': 'model.layers.1.self_attn.q_proj',
    'layers.1.attention_output': 'model.layers.1.self_attn',
    'layers.1.ffn_input': 'model.layers.1.post_attention_layernorm',
    'layers.1.ffn_output': 'model.layers.1.mlp',
    'layers.1.layer_output': 'model.layers.1',
    final_norm: 'model.norm',
    logits: undefined,
  });
});

test("a stage's two errors are not told as a part and a total", () => {
  const words = (error: number, totalError: number) =>
    describeStageErrors({ error, totalError, allowance: 0.01 } as StageResult);
  expect(words(0.98, 0.19)).toBe(
    "It is 98% from a correct stage on the same input (tolerance 1%), and 19% from the reference's own run.",
  );
  expect(words(NON_FINITE_ERROR, NON_FINITE_ERROR)).toBe('It holds NaN or infinity.');
});

describe('the window names its controls in place of flags', () => {
  const sources = (pattern: string) =>
    globSync(pattern, { cwd: ROOT }).map((file) => readFileSync(join(ROOT, file), 'utf8'));

  test.each([
    ['Give its exact text with --prompt.', 'Give its exact text in the “Prompt” field.'],
    ['Say so with --weights int8; or not.', 'Say so with “Weight type of the trace” set to int8; or not.'],
    ['--adapter needs its base.', 'The “LoRA adapter” field needs its base.'],
    ['Remove its files with convert --clean.', 'Remove its files with “Clean up”.'],
    ['Allow repeats (--allow-repeats).', 'Allow repeats.'],
    ['That is usual. "faultline diagnose" measures it.', 'That is usual. A diagnosis measures it.'],
  ])('%s', (message, inWindow) => expect(inWindowWords(message)).toBe(inWindow));

  test.each([
    "A flag such as llama.cpp's --rope-scale.",
    'The token "with --prompt" differs.',
    'It stopped:\nunknown flag --seed',
    'It stopped: --seed',
    'There is no file --model-x or a/--model.',
  ])('but leaves %j', (message) => expect(inWindowWords(message)).toBe(message));

  test('each of those controls is in a view', () => {
    const views = flat(sources('src/renderer/**/*.svelte').join(''));
    const hasField = (label?: string) => new RegExp(`label(=|: )["']${label}["']`).test(views);
    expect(Object.values(FLAG_FIELDS).filter((label) => !hasField(label))).toEqual([]);
    expect(Object.values(FLAG_SWITCHES).filter((label) => !views.includes(label!))).toEqual([]);
  });

  test('no message about a model names a flag that the window cannot put in its own words', () => {
    const declared = sources('src/cli/arguments/{artifacts,diagnosis,harness}.ts')
      .join('')
      .match(/--[a-z][a-z-]+/g);
    const code = sources(
      'src/{core,main}/{convert,diagnosis,formats,importers,integrity,models,reduce,server}/**/*.ts',
    );
    const uncommented = code.join('').replace(/^ *(\/\/|\/?\*).*/gm, '');
    const sentences = Array.from(uncommented.matchAll(/(['"`])((?:(?!\1).)*)\1/g), ([, , literal]) => literal);
    const left = sentences.flatMap((sentence) => inWindowWords(sentence).match(/(?<=[a-z] )--[a-z][a-z-]+/g) ?? []);
    // The window asks for that leave with a button, and does not show the message.
    expect([...new Set(left)].filter((flag) => declared?.includes(flag))).toEqual(['--allow-remote']);
  });
});
