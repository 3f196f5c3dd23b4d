import { expect, test } from 'vitest';
import { checkOutput } from '../../src/core/harness/checks/collapse.ts';
import { checkRepeat } from '../../src/core/harness/checks/inference.ts';
import { commandLine } from '../../src/core/harness/command-line.ts';
import { denseRecording } from '../../src/core/trace/trace.ts';

const tokenizer: any = { specialIds: new Set([90, 91, 92]), decode: (ids: number[]) => ids.join(' ') };
const repeated = (tokens: number[], times: number) => Array.from({ length: times }, () => tokens).flat();

test.each([
  ['a repeated phrase', repeated([1, 2, 3], 6), [0, 1], 'passed'],
  ['a short run of one token', [1, 2, ...repeated([3], 7)], [0, 1], 'passed'],
  ['one token for ever', [1, 2, ...repeated([3], 14)], [0, 1], 'failed'],
  ['two tokens in turn', repeated([1, 2], 8), [0, 1], 'failed'],
  ['only special tokens', repeated([90, 91, 92], 3), [0, 1], 'failed'],
  ['NaN in the logits', [1], [0, NaN], 'failed'],
  ['flat logits', [1], [2, 2], 'failed'],
])('output with %s', (_, tokens, logits, status) => {
  const output = { tokens, text: 'text', stopReason: 'length' as const };
  expect(checkOutput(output, denseRecording(Float32Array.from(logits), 2), tokenizer).status).toBe(status);
});

test('repeated runs must agree to the bit', () => {
  const run = (tokens: number[], logit: number): any => ({ tokens, firstLogits: Float32Array.of(logit) });
  expect(checkRepeat([run([1, 2], 1), run([1, 2], 1)]).status).toBe('passed');
  expect(checkRepeat([run([1, 2], 1), run([1, 3], 1)]).message).toContain('token 1');
  expect(checkRepeat([run([1, 2], 1), run([1, 2], 1 + 2 ** -23)]).status).toBe('failed');
});

test('a copied command keeps a prompt with quotes as one literal word', () => {
  const config = { request: { inferenceInput: { prompt: 'it\'s $HOME, `x` and ’ "y"' } } };
  const [before, json, after] = commandLine({ command: 'debug', config }).split("'");
  expect([before, JSON.parse(json), after]).toEqual(['faultline debug --config ', config, '']);
});
