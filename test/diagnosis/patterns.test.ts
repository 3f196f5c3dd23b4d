// What is said of an error that no cause reproduces.
import { expect, test } from 'vitest';
import { gaussian } from '../support/artifacts.ts';
import { diagnoseTrace, faultyTrace, findingOf, keepOnly, loadTrace, valuesOf } from '../support/diagnosis.ts';
import { copyOf, editJson } from '../support/variants.ts';
import { modelPath } from '../support/fixtures.ts';
import { change } from './edit-trace.ts';

const NAME = 'layers.0.input_norm';
const WIDTH = 256;
const noise = gaussian(64 * WIDTH, 1);
const firstNorm = async () => keepOnly(await loadTrace('llama'), /embeddings|0\.input_norm/);

test('wrong values are placed by their edges', async () => {
  const isWrong = (index: number) => index >= 16 * WIDTH && index % WIDTH >= 192;
  const trace = change(await firstNorm(), NAME, (value, index) => value + (isWrong(index) ? noise[index] : 0));
  const result = await diagnoseTrace(trace, 'llama');
  expect(findingOf(result)).toEqual(['input_norm', 0]);
  expect(result.unexplained[0].pattern.slice(1)).toEqual([
    'They begin at token 16, a power of two: a chunk or a tile may end there.',
    'The error lies in dimensions 192 to 255 of 256, which lines up with tiles of 64.',
  ]);
});

test('an error with nothing particular about it gets no filler', async () => {
  const trace = change(await firstNorm(), NAME, (value, index) => value + noise[index]);
  expect((await diagnoseTrace(trace, 'llama')).unexplained[0].pattern).toEqual(['Every recorded token is wrong.']);
});

test('the tensor that has leaked in is named', async () => {
  const trace = keepOnly(await loadTrace('qwen3'), /embeddings|0\.(input_norm|k_pre_rope|v)$/);
  const keys = valuesOf(trace, 'layers.0.k_pre_rope');
  change(trace, 'layers.0.v', (value, index) => value + 0.3 * keys[index] + 0.05 * noise[index]);
  const { unexplained } = await diagnoseTrace(trace, 'qwen3');
  expect(unexplained[0].pattern.at(-1)).toContain('resembles layers.0.k_pre_rope: about 0.3 times');
});

test('where a setting and a repeat give the same numbers, the setting is first only if the files hold it', async () => {
  const reference = copyOf(modelPath('qwen3'));
  const scaled = (factor: number) => (config: Record<string, unknown>) => {
    config.rope_parameters = { ...(config.rope_parameters as object), rope_type: 'linear', factor };
  };
  editJson(`${reference}/config.json`, scaled(4));
  const model = copyOf(reference);
  editJson(`${model}/config.json`, scaled(2));
  const trace = keepOnly(await faultyTrace(model, {}, { decodeSteps: 0 }), /embeddings|0\.(input_norm|q_)/);
  const causesWith = async (files?: string) =>
    findingOf(await diagnoseTrace(trace, reference, { model: files })).slice(2);
  expect(await causesWith()).toEqual(['stage-repeated', 'rope-scaling']);
  expect(await causesWith(model)).toEqual(['rope-scaling', 'stage-repeated']);
});
