import { beforeAll, expect, test } from 'vitest';
import type { GreedyDecodeRequest } from '../../src/core/gpu/gpu-engine.ts';
import type { Model } from '../../src/core/model/model.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { createSampler, GREEDY } from '../../src/core/runtime/sampling.ts';
import { TraceRecorder } from '../../src/core/runtime/trace-recorder.ts';
import type { DenseRecording } from '../../src/core/trace/trace.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { modelPath } from '../support/fixtures.ts';
import { useDevice, useEngine } from '../support/gpu.ts';

const device = useDevice();
const PENALTY = 1.8;
let model: Model;
let prompt: number[];
/** What the CPU reference samples: the first from the prompt, then 12 more. */
const sampled: number[] = [];

beforeAll(async () => {
  model = await openModel(modelPath('llama'));
  prompt = (await model.tokenizer()).encode('Ada has a green owl.');
  const engine = createCpuEngine(model);
  const sample = createSampler({ ...GREEDY, repetitionPenalty: PENALTY });
  sampled.push(sample(await engine.forward(prompt, 'prefill'), prompt));
  while (sampled.length < 13) {
    sampled.push(sample(await engine.forward(sampled.slice(-1), 'decode'), [...prompt, ...sampled]));
  }
});

async function decode(change: Partial<GreedyDecodeRequest>, decoded = model) {
  const engine = await useEngine(device(), decoded);
  await engine.forward(prompt, 'prefill');
  const loop = { batchSize: 1, readbackInterval: 1, stopCheckMode: 'batch' as const };
  const request = { tokens: [...prompt, sampled[0]], maxTokens: 12, repetitionPenalty: PENALTY, stopTokens: [] };
  return { engine, result: await engine.decodeGreedy({ ...request, ...loop, ...change }) };
}

test.each([
  [1, 1, 12, 12],
  [5, 1, 3, 3],
  [2, 3, 6, 2],
])(
  'batches of %i, read back every %i, give the same tokens',
  async (batchSize, readbackInterval, submits, readbacks) => {
    const { result } = await decode({ batchSize, readbackInterval });
    expect(result).toMatchObject({ tokens: sampled.slice(1), stopped: false, submits, readbacks, discardedTokens: 0 });
  },
);

test.each([
  ['batch', 1, 'batch', 1],
  ['per-token', 1, 'per-token', 1],
  ['per-token', 2, 'batch', 5],
] as const)('a stop token ends it: %s, interval %i', async (stopCheckMode, readbackInterval, used, discardedTokens) => {
  const recorder = new TraceRecorder();
  const { engine, result } = await decode({
    batchSize: 4,
    readbackInterval,
    stopCheckMode,
    stopTokens: [sampled[3]],
    recorder,
  });
  expect(result).toMatchObject({ tokens: sampled.slice(1, 4), stopped: true, stopCheckMode: used, discardedTokens });
  expect((recorder.recordings().get('logits') as DenseRecording).rows).toHaveLength(3);

  // The steps past the stop token left nothing behind.
  const logits = await engine.forward([sampled[3]], 'decode');
  const sample = createSampler({ ...GREEDY, repetitionPenalty: PENALTY });
  expect(sample(logits, [...prompt, ...sampled.slice(0, 4)])).toBe(sampled[4]);
});

test("it ends at the model's last position", async () => {
  const short = { ...model, spec: { ...model.spec, maxPositions: prompt.length + 2 } };
  expect((await decode({ batchSize: 8 }, short)).result.tokens).toEqual(sampled.slice(1, 3));
});
