import { expect, test } from 'vitest';
import { memorySource } from '../../src/core/formats/byte-source.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { readTraceFile, writeTraceFile } from '../../src/core/trace/trace-file.ts';
import type { Recording, Trace } from '../../src/core/trace/trace.ts';

const read = (bytes: Uint8Array) => readTraceFile(memorySource('t', bytes));
const floats = (name: string, ...shape: number[]) => ({
  name,
  dtype: 'F32',
  shape,
  data: new Float32Array(shape.reduce((a, b) => a * b)),
});
const TOKENS = { name: 'tokens', dtype: 'I64', shape: [1, 4], data: BigInt64Array.of(5n, 6n, 7n, 8n) };

test.for([[[5, 6, 7]], [null]])(
  'keeps sparse and sampled recordings and all metadata, with tokens %j',
  async ([tokens]) => {
    const recordings = new Map<string, Recording>([
      ['embeddings', { kind: 'dense', width: 1, rows: [0, 1, 2], values: Float32Array.of(1, NaN, -Infinity) }],
      ['logits', { kind: 'dense', width: 2, rows: [1], values: Float32Array.of(1, 2) }],
      [
        'layers.0.v',
        {
          kind: 'sampled',
          width: 9,
          rows: [0, 2],
          samples: [{ token: 2, dim: 8, value: 0.1234 }],
          resolution: 5e-5,
          summary: { sum: NaN, max: Infinity },
        },
      ],
    ]);
    const trace: Trace = {
      tokens,
      recordings,
      metadata: {
        runtime: 'mine',
        prompt: '\uFEFF"é\r\n',
        promptTokens: 2,
        precision: 'bf16',
        kvPrecision: 'f16',
        matmulRounding: 'ggml',
        sampling: { topK: 3 },
        weights: 'Q4_K_M',
        messages: [{ role: 'user', content: 'x' }],
        nextToken: 0,
        stopReason: 'eos',
        notes: ['n'],
      },
    };
    expect(await read(writeTraceFile(trace))).toEqual(trace);
  },
);

test('reads what hand-written writers leave: a batch axis, heads, other spellings, the last logits alone', async () => {
  const tensors = [TOKENS, floats('layers.0.v', 1, 4, 2, 3), floats('logits', 9), floats('mine', 1)];
  const trace = await read(
    writeSafetensors(tensors, { precision: 'torch.float16', sampling: '{"top_k": 2, "do_sample": true}' }),
  );
  expect(trace.recordings.get('layers.0.v')).toMatchObject({ width: 6, rows: [0, 1, 2, 3] });
  expect(trace.recordings.get('logits')).toMatchObject({ width: 9, rows: [3] });
  expect(trace.metadata).toEqual({
    precision: 'f16',
    sampling: { topK: 2 },
    notes: [expect.stringContaining('1 of 4 rows')],
    setAside: [{ what: expect.stringContaining('mine'), next: expect.any(String) }],
  });
});

test("takes Transformers' do_sample: false as greedy, whatever the temperature", async () => {
  const trace = await read(writeSafetensors([TOKENS], { sampling: '{"temperature": 0.7, "do_sample": false}' }));
  expect(trace.metadata.sampling).toEqual({ temperature: 0 });
});

test.for<[any[], Record<string, string>, string]>([
  [[floats('logits', 4, 2)], {}, 'no "tokens"'],
  [[TOKENS, floats('logits', 5, 2)], {}, 'Save it as [4, width]'],
  [[TOKENS, floats('layers.0.v', 1, 2, 4, 3)], {}, 'one row a token'],
  [[{ ...TOKENS, shape: [2, 2] }], {}, 'not a batch'],
  [[floats('tokens', 4)], {}, 'I32 or I64'],
  [[TOKENS], { promptTokens: '5' }, 'promptTokens is 5'],
  [[TOKENS], { precision: 'int8' }, 'must be f32, f16 or bf16'],
  [[TOKENS], { format: 'faultline-trace/2' }, 'Update Faultline'],
])('says what is wrong: %#', async ([tensors, metadata, message]) => {
  await expect(read(writeSafetensors(tensors, metadata))).rejects.toThrow(message);
});
