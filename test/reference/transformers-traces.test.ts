import { expect, test } from 'vitest';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { loadTrace } from '../support/diagnosis.ts';
import { FAMILIES, modelPath, PROMPT } from '../support/fixtures.ts';
import { recordRun, worstRow } from '../support/recordings.ts';

test.each(FAMILIES)('the CPU reference gives every row of every boundary as Transformers does: %s', async (family) => {
  const [model, trace] = [await openModel(modelPath(family)), await loadTrace(family)];
  const promptTokens = trace.metadata.promptTokens!;
  expect((await model.tokenizer()).encode(PROMPT)).toEqual(trace.tokens!.slice(0, promptTokens));
  const recordings = await recordRun(createCpuEngine(model), trace.tokens!, promptTokens);
  expect(worstRow(recordings, trace.recordings).error).toBeLessThan(1e-4);
});

test('it refuses an empty prompt, an unknown token and too many positions', async () => {
  const engine = createCpuEngine(await openModel('demo'));
  await expect(engine.forward([], 'prefill')).rejects.toThrow('no tokens');
  await expect(engine.forward([512], 'prefill')).rejects.toThrow('Token 512 is outside');
  await expect(engine.forward(Array(513).fill(1), 'prefill')).rejects.toThrow('512 positions');
});
