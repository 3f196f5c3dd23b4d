import { expect, test } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import type { Trace } from '../../src/core/trace/trace.ts';
import type { TestArray } from '../support/arrays.ts';
import { diagnosisOf, faultyTrace, findingOf, loadTrace } from '../support/diagnosis.ts';
import { arraysOf, noise, npzOf, stepsUnder } from '../support/dumps.ts';
import { modelPath } from '../support/fixtures.ts';

const LENGTH = 10;
const NAMES = { tokens: 'input_ids', embeddings: 'x0', layer_output: 'b{N}_res', logits: 'logits' };
const llama = await loadTrace('llama');

interface Row {
  trace: Trace;
  /** How many of its first tokens the row holds. A causal model computes those alike, whatever follows. */
  length: number;
  /** Where they begin. */
  at?: number;
}

/** A padded batch. The rows of padding hold junk. */
function batchOf(rows: Row[], names: Record<string, string> = NAMES): Record<string, TestArray> {
  const batch: Record<string, TestArray> = {};
  for (const [row, { trace, length, at = 0 }] of rows.entries()) {
    const ones = { shape: [length], data: new Int32Array(length).fill(1) };
    const arrays = { ...arraysOf(trace, stepsUnder(trace, names)), attention_mask: ones };
    for (const [name, { shape, data }] of Object.entries(arrays)) {
      const width = shape.at(1);
      batch[name] ??= width
        ? noise(rows.length, LENGTH, width)
        : { shape: [rows.length, LENGTH], data: new Int32Array(rows.length * LENGTH) };
      batch[name].data.set(data.subarray(0, length * (width ?? 1)), (row * LENGTH + at) * (width ?? 1));
    }
  }
  return batch;
}

const diagnosed = (arrays: Record<string, TestArray>, more: Partial<DiagnosisRequest> = {}) =>
  diagnosisOf({ candidate: npzOf(arrays), reference: 'demo', ...more });
const integers = (...values: number[]) => ({ shape: [1, values.length], data: Int32Array.from(values) });

test.for([0, 4])('one row of a batch matches, with its tokens from %i and padding around them', async (at) => {
  const result = await diagnosed(batchOf([{ trace: llama, length: 6, at }]));
  expect([result.verdict, result.coverage.promptRows, result.batch]).toEqual(['match', 6, undefined]);
});

test('behind left padding, positions count from either end of it, or as position_ids say', async () => {
  const from = async (offset: number) => {
    const trace = await faultyTrace('gpt2', { learnedPositions: { offset } }, { decodeSteps: 0 });
    return batchOf([{ trace, length: 6, at: 4 }]);
  };
  const gpt2 = { reference: modelPath('gpt2') };
  const position_ids = integers(0, 0, 0, 0, 0, 1, 2, 3, 4, 5);
  expect((await diagnosed(await from(0), gpt2)).verdict).toBe('match');
  expect((await diagnosed(await from(4), gpt2)).verdict).toBe('match');
  const ignored = await diagnosed({ ...(await from(4)), position_ids }, gpt2);
  expect(findingOf(ignored)).toEqual(['embeddings', null, 'position-offset']);
});

test('each row of a batch is diagnosed, and the worst is shown', async () => {
  const wrong = await faultyTrace('llama', { embeddingScale: 4 }, { decodeSteps: 0 });
  const rows = [
    { trace: llama, length: LENGTH },
    { trace: wrong, length: 7, at: 3 },
    { trace: llama, length: 4, at: 6 },
  ];
  const result = await diagnosed(batchOf(rows));
  expect(result.batch).toMatchObject({
    shown: 1,
    rows: ['match', 'diverged', 'match'].map((verdict) => ({ verdict })),
  });
  expect([result.verdict, ...findingOf(result)]).toEqual(['diverged', 'embeddings', null, 'embedding-scale']);
});

const SOUND_ROWS = [
  { trace: llama, length: LENGTH },
  { trace: llama, length: 7 },
];

test("a prompt is one row's, and stacked hidden states are taken apart in every row", async () => {
  const names = { tokens: 'input_ids', embeddings: 'x', layer_output: 'b{N}', final_norm: 'y' };
  const { input_ids, attention_mask, x, b0, b1, y } = batchOf(SOUND_ROWS, names);
  const data = Float32Array.from([x, b0, b1, y].flatMap((state) => [...state.data]));
  const hidden_states = { shape: [4, ...x.shape], data };
  const result = await diagnosed({ input_ids, attention_mask, hidden_states }, { prompt: 'Ada has a green owl.' });
  expect([result.verdict, result.batch?.rows.length, result.coverage.boundariesCompared]).toEqual(['match', 2, 4]);
});

test('two runs of one batch are compared row by row, and runs of different batches are refused', async () => {
  const names = { tokens: 'input_ids', embeddings: 'embeddings', logits: 'logits' };
  const [batch, lone] = [batchOf(SOUND_ROWS, names), batchOf(SOUND_ROWS.slice(1), names)];
  expect((await diagnosed(batch, { reference: npzOf(batch) })).batch?.rows).toMatchObject([
    { verdict: 'match' },
    { verdict: 'match' },
  ]);
  await expect(diagnosed(batch, { reference: npzOf(lone) })).rejects.toThrow('holds 2 sequences');
});

test('sequences that are packed end to end are told apart by their positions', async () => {
  const [first, second] = [batchOf([{ trace: llama, length: 6 }]), batchOf([{ trace: llama, length: 4, at: 6 }])];
  for (const [name, { data }] of Object.entries(first))
    data.set(second[name].data.subarray(0.6 * data.length), 0.6 * data.length);
  const result = await diagnosed({ ...first, position_ids: integers(0, 1, 2, 3, 4, 5, 0, 1, 2, 3) });
  expect([result.verdict, result.batch?.rows.length]).toEqual(['match', 2]);
});

test.for([0, 4])(
  'padding whose mask was not saved gives no alarm, and asks for the mask: tokens from %i',
  async (at) => {
    const unmarked = batchOf([{ trace: llama, length: 6, at }]);
    delete unmarked.attention_mask;
    const { verdict, summary } = await diagnosed(unmarked);
    expect([verdict, summary]).toEqual(['inconclusive', expect.stringContaining('no attention mask')]);
  },
);

test("before padding, a tensor's one row is used only if it is the last token's", async () => {
  const { logits, ...rest } = batchOf([{ trace: llama, length: 6 }]);
  const rowAt = (token: number) => ({ shape: [1, 512], data: logits.data.slice(512 * token, 512 * (token + 1)) });
  expect((await diagnosed({ ...rest, logits: rowAt(5) })).verdict).toBe('match');
  expect((await diagnosed({ ...rest, logits: rowAt(9) })).verdict).toBe('inconclusive');
});

test.for([
  [[1, 1, 0, 1, 1, 1, 0, 0, 0, 0], 'in the middle of row 0'],
  [Array(LENGTH).fill(-10000), 'hides every token'],
] as const)('refuses the mask %j', async ([mask, message]) => {
  const batch = { ...batchOf([{ trace: llama, length: 6 }]), attention_mask: integers(...mask) };
  await expect(diagnosed(batch)).rejects.toThrow(message);
});

test('a batch without token IDs is not read as the heads of one sequence', async () => {
  const { logits } = batchOf(SOUND_ROWS);
  await expect(diagnosed({ logits }, { prompt: 'Ada has a green owl.' })).rejects.toThrow('Save the token IDs');
});
