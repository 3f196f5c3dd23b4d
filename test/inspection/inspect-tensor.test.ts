import { expect, test } from 'vitest';
import { inspectTensor } from '../../src/core/inspection/inspect-tensor.ts';
import { topLogits } from '../../src/core/inspection/top-logits.ts';
import { denseRecording, type SampledRecording } from '../../src/core/trace/trace.ts';

const dense = (rows: number[][], firstRow = 0) =>
  denseRecording(Float32Array.from(rows.flat()), rows[0].length, firstRow);

test('a difference is placed by token and head, and ranked', () => {
  const reference = dense([
    [1, 1, 3, 4],
    [2, 2, 3, 4],
  ]);
  const candidate = dense([
    [1, 1, 3, 4],
    [2, 2, 0, 0],
  ]);
  const { values, heads, worst } = inspectTensor(candidate, reference, 2);
  expect([...values.difference]).toEqual([0, 0, 0, 0, 0, 0, -3, -4]);
  expect([...heads!.difference]).toEqual([0, 0, 0, 1]);
  expect(heads!.reference[3]).toBeCloseTo(Math.sqrt(12.5));
  expect(worst).toEqual([
    { token: 1, dim: 3, reference: 4, candidate: 0 },
    { token: 1, dim: 2, reference: 3, candidate: 0 },
  ]);
});

test('a row of several tokens names the one that differs, and the others do not dilute its error', () => {
  const rows = Array.from({ length: 401 }, () => [3, 4]);
  const { rowTokens, values, heads } = inspectTensor(dense(rows.with(301, [0, 0])), dense(rows), 2);
  expect([rowTokens[150], rowTokens.at(-1)]).toEqual([[300, 301], [400]]);
  expect([values.difference[301], values.differenceTokens[301]]).toEqual([-4, 301]);
  expect([heads!.difference[150], heads!.differenceTokens[150]]).toEqual([1, 301]);
});

test('rows are matched by token, and what was not recorded stays apart from what is not finite', () => {
  const samples = [
    { token: 2, dim: 0, value: NaN },
    { token: 2, dim: 2, value: 100 },
  ];
  const candidate: SampledRecording = { kind: 'sampled', width: 3, rows: [2], samples, resolution: 0 };
  const { values, worst, rowTokens } = inspectTensor(
    candidate,
    dense(
      [
        [9, 9, 9],
        [1, 2, 3],
      ],
      1,
    ),
    null,
  );
  expect(rowTokens).toEqual([[2]]);
  expect([...values.difference]).toEqual([Infinity, NaN, 97]);
  expect(worst.map(({ dim }) => dim)).toEqual([0, 2]);
});

test('one wrong value survives the shrinking of a large tensor', () => {
  const [tokens, width] = [300, 2000];
  const reference = denseRecording(new Float32Array(tokens * width).fill(1), width);
  const candidate = denseRecording(reference.values.with(299 * width + 1999, -4), width);
  const { values, rowTokens, worst } = inspectTensor(candidate, reference, null);
  expect(values.difference.length).toBe(rowTokens.length * values.columns);
  expect(values.difference.length).toBeLessThan((tokens * width) / 10);
  expect(values.difference.at(-1)).toBe(-5);
  expect(worst).toEqual([{ token: 299, dim: 1999, reference: 1, candidate: -4 }]);
});

test('top logits have the probabilities of a softmax over the whole row', () => {
  const logits = [0, Math.log(6), -Infinity, Math.log(3)];
  const [row] = topLogits(dense([[NaN, 1, 2, NaN]]), dense([logits]), (id) => `t${id}`);
  expect(row.reference.map(({ text }) => text)).toEqual(['t1', 't3', 't0', 't2']);
  expect(row.reference.map(({ probability }) => probability)).toEqual(
    [0.6, 0.3, 0.1, 0].map((share) => expect.closeTo(share)),
  );
  expect(row.candidate).toMatchObject([
    { id: 2, probability: null },
    { id: 1, probability: null },
  ]);
});
