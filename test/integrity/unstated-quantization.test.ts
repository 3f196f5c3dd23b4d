/** @module-tag slow */
import { describe, expect, test } from 'vitest';
import { roundToBf16 } from '../../src/core/compute/floats.ts';
import { transpose } from '../../src/core/integrity/compare/matrix.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, editedModel, errorsOf, gaussian, type Tensors } from '../support/artifacts.ts';
import { diagnosisOf } from '../support/diagnosis.ts';
import { modelPath } from '../support/fixtures.ts';

const LLAMA = modelPath('llama');
const UP = 'model.layers.1.mlp.up_proj.weight';
const WIDTH = 256;

type Quantizer = (values: Float32Array, columns: number) => Float32Array;

/** Rounds each group to `2 ** bits` even levels between its extremes, or around zero. */
const grid =
  (bits: number, group: number | 'row' | 'matrix', isSymmetric = false): Quantizer =>
  (values, columns) => {
    const size = { row: columns, matrix: values.length }[group] ?? (group as number);
    const rounded = new Float32Array(values.length);
    for (let first = 0; first < values.length; first += size) {
      const run = values.subarray(first, first + size);
      const sorted = run.toSorted();
      const peak = Math.max(-sorted[0], sorted[size - 1]);
      const [low, high] = isSymmetric ? [-peak, peak] : [sorted[0], sorted[size - 1]];
      const step = (high - low) / (2 ** bits - (isSymmetric ? 2 : 1));
      rounded.set(
        run.map((value) => roundToBf16(low + step * Math.round((value - low) / step))),
        first,
      );
    }
    return rounded;
  };

const quantizing = (quantize: Quantizer, damage?: (values: Float32Array) => Float32Array) => (tensors: Tensors) => {
  for (const tensor of tensors.values())
    if (tensor.shape.length === 2) tensor.data = quantize(tensor.data, tensor.shape[1]);
  if (damage) tensors.get(UP)!.data = damage(tensors.get(UP)!.data);
};

test.each<[string, Quantizer, RegExp]>([
  ['4 bits in groups of 64', grid(4, 64), /about 4 bits/],
  ['2 bits in groups of 32', grid(2, 32), /about 2 bits/],
  ['8 bits a row', grid(8, 'row', true), /about 8 bits/],
  ['8 bits with one scale', grid(8, 'matrix', true), /about [68] bits/],
])('a copy that went through %s is intact, and is told so', async (_, quantize, words) => {
  const result = await runCheck({ path: await editedModel('llama', quantizing(quantize)), against: LLAMA });
  expect(result).toMatchObject({ verdict: 'intact', summary: expect.stringContaining('quantization') });
  expect(result.findings.filter(({ pattern }) => pattern)).toMatchObject([
    { severity: 'warning', pattern: 'quantized', message: expect.stringMatching(words) },
  ]);
});

test('it matches in a diagnosis, and may be quantized again', async () => {
  const candidate = await editedModel('llama', quantizing(grid(4, 64)));
  expect(await diagnosisOf({ candidate, reference: 'demo', prompt: 'Ada has', decodeSteps: 0 })).toMatchObject({
    verdict: 'match',
    causes: [],
  });
  expect((await runCheck({ path: await converted(candidate, 'gguf', 'Q8_0'), against: LLAMA })).verdict).toBe('intact');
});

test("one huge weight may stretch its row's scale", async () => {
  const plant = (tensors: Tensors) => (tensors.get('model.layers.1.mlp.down_proj.weight')!.data[5 * 512 + 3] = 4);
  const path = await editedModel('llama', (tensors) => (plant(tensors), quantizing(grid(8, 'row', true))(tensors)));
  expect((await runCheck({ path, against: await editedModel('llama', plant) })).verdict).toBe('intact');
});

describe('under 4 bits', () => {
  test.each<[string, (values: Float32Array) => Float32Array, string]>([
    ['a scale', (values) => values.map((value) => value * 1.1), 'scaled by 1.1'],
    ['a transpose', (values) => transpose(values, WIDTH), 'transposed'],
    ['a zero row', (values) => values.fill(0, 300 * WIDTH, 301 * WIDTH), '1 row of 512 (300)'],
    ['a wrong group', (values) => (values.set(gaussian(64), 77 * WIDTH + 64), values), '1 row of 512 (77)'],
    ['noise', (values) => gaussian(values.length, 1, 0.002).map((noise, at) => noise + values[at]), 'differs'],
  ])('%s is still found', async (_, damage, words) => {
    const path = await editedModel('llama', quantizing(grid(4, 64), damage));
    expect(errorsOf(await runCheck({ path, against: LLAMA }))).toMatchObject([
      { tensor: UP, message: expect.stringContaining(words) },
    ]);
  });
});

test.each<[string, (tensors: Tensors) => void]>([
  ['clipping', quantizing((values) => values.map((value) => Math.max(-0.03, Math.min(0.03, value))))],
  ['pruning', quantizing((values) => values.map((value) => (Math.abs(value) < 0.01 ? 0 : value)))],
  ['rounding down', quantizing((values) => values.map((value) => Math.floor(value * 128) / 128))],
  [
    'one coarse matrix',
    quantizing(
      (values) => values,
      (values) => grid(4, 64)(values, WIDTH),
    ),
  ],
])('%s is no quantized copy', async (_, edit) => {
  expect((await runCheck({ path: await editedModel('llama', edit), against: LLAMA })).verdict).toBe('damaged');
});
