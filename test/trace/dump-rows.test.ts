import { expect, test } from 'vitest';
import { joinRows } from '../../src/core/compute/arrays.ts';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { importTrace } from '../../src/core/importers/import-trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { fileOf, type TestArray } from '../support/arrays.ts';
import { diagnosisOf, faultyTrace, loadTrace, valuesOf } from '../support/diagnosis.ts';
import { noise, npzOf } from '../support/dumps.ts';

const VOCABULARY = 512;
const llama = await loadTrace('llama');
const model = await openModel('demo');
const ids = llama.tokens!.slice(0, 10);

const integers = (...rows: number[][]) => ({
  shape: [rows.length, rows[0].length],
  data: Int32Array.from(rows.flat()),
});
const rowsOf = (first: number, count: number) =>
  valuesOf(llama, 'logits').slice(first * VOCABULARY, (first + count) * VOCABULARY);
const logits = (shape: number[], ...parts: Float32Array[]) => ({
  shape: [...shape, VOCABULARY],
  data: joinRows(parts),
});
const diagnosed = (arrays: Record<string, TestArray>, more: Partial<DiagnosisRequest> = {}) =>
  diagnosisOf({ candidate: npzOf(arrays), reference: 'demo', ...more });
const read = async (path: string, nameMap?: object) => (await importTrace(await locate(path), { model, nameMap }))!;

test.for([
  ['logits_to_keep', [1, 3], [7, 8, 9]],
  ["generate's, stacked", [3, 1], [6, 7, 8]],
  ["generate's, joined", [3], [6, 7, 8]],
  ['the first rows', [3], [0, 1, 2]],
] as const)('finds the tokens of %s', async ([, shape, rows]) => {
  const arrays = { sequences: integers(ids), z: logits([...shape], rowsOf(rows[0], 3)) };
  expect((await read(npzOf(arrays))).recordings.get('logits')?.rows).toEqual(rows);
  expect((await diagnosed(arrays)).verdict).toBe('match');
});

test('finds them under the names of a trace file too', async () => {
  const tensors = [
    { name: 'tokens', dtype: 'I32', ...integers(ids) },
    { name: 'logits', dtype: 'F32', ...logits([1, 3], rowsOf(7, 3)) },
  ];
  const { recordings } = await read(fileOf('run.safetensors', writeSafetensors(tensors)));
  expect(recordings.get('logits')?.rows).toEqual([7, 8, 9]);
});

test('rows that fit no tokens are set aside, until firstRow says whose they are', async () => {
  const arrays = { input_ids: integers(ids), logits: noise(1, 3, VOCABULARY) };
  const { verdict, gaps } = await diagnosed(arrays);
  expect([verdict, gaps[0].next]).toEqual(['inconclusive', expect.stringContaining('"firstRow":7')]);
  const { recordings, metadata } = await read(npzOf(arrays), { logits: { step: 'logits', firstRow: 7 } });
  expect([recordings.get('logits')?.rows, metadata.setAside]).toEqual([[7, 8, 9], undefined]);
});

test('rows with a small fault are still placed, so that it is judged', async () => {
  const scaled = rowsOf(7, 3).map((value) => 1.05 * value);
  const { recordings } = await read(npzOf({ input_ids: integers(ids), logits: logits([3], scaled) }));
  expect(recordings.get('logits')).toMatchObject({ rows: [7, 8, 9], values: scaled });
});

test.for([
  ['one row that is off by one', 8, 1, 'firstRow'],
  ['rows of tokens that were not saved', 9, 3, 'generated token IDs'],
] as const)('%s can be neither a match nor an alarm', async ([, first, count, advice]) => {
  const { verdict, gaps } = await diagnosed({
    input_ids: integers(ids),
    logits: logits([count], rowsOf(first, count)),
  });
  expect([verdict, gaps[0].next]).toEqual(['inconclusive', expect.stringContaining(advice)]);
});

test('in a padded batch, the rows are counted with the padding', async () => {
  const short = ids.slice(0, 9);
  const ones = ids.map(() => 1);
  const right = {
    input_ids: integers(ids, [...short, 0]),
    attention_mask: integers(ones, ones.with(9, 0)),
    logits: logits([2, 3], rowsOf(7, 3), rowsOf(7, 2), new Float32Array(VOCABULARY)),
  };
  const stepsFirst = [6, 7, 8].flatMap((token) => [rowsOf(token, 1), rowsOf(token - 1, 1)]);
  const left = {
    input_ids: integers(ids, [0, ...short]),
    attention_mask: integers(ones, ones.with(0, 0)),
    logits: logits([3, 2], ...stepsFirst),
  };
  expect((await diagnosed(right)).verdict).toBe('match');
  expect((await diagnosed(left)).verdict).toBe('match');
  const nameMap = { logits: { step: 'logits', firstRow: 7 } };
  expect((await diagnosed(right, { nameMap })).verdict).toBe('match');
});

test("a pad's row of logits raises no alarm, however like the last token's it is", async () => {
  // The last token is also the one that pads, as an EOS often is.
  const real = [...ids.slice(0, 6), 0, 0, 0];
  const run = await faultyTrace('llama', {}, { prompt: 'Ada', continuation: [...real, 0], decodeSteps: 10 });
  const tokens = run.tokens!;
  const padRow = logits([1], valuesOf(run, 'logits').slice(-VOCABULARY));
  const attention_mask = integers(tokens.map((_, index) => Number(index < tokens.length - 1)));
  expect(tokens.slice(-2)).toEqual([0, 0]);
  for (const mask of [{ attention_mask }, {}] as Record<string, TestArray>[]) {
    expect((await diagnosed({ input_ids: integers(tokens), ...mask, logits: padRow })).verdict).toBe('inconclusive');
  }
});
