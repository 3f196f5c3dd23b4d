import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { partName } from '../../src/core/api/diagnosis.ts';
import { BUDGET } from '../../src/core/memory-budget.ts';
import { captureTrace } from '../../src/core/runtime/capture.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import type { PartSender } from '../../src/core/runtime/trace-recorder.ts';
import { keepTokens } from '../../src/core/trace/rows.ts';
import { writeTraceFile } from '../../src/core/trace/trace-file.ts';
import { runnerInWindow } from '../../src/main/jobs/window-runner.ts';
import { openModel } from '../../src/main/models/resolve.ts';
import { setLimits } from '../support/budgets.ts';
import { modelPath, PROMPT, temporaryFolder } from '../support/fixtures.ts';
import { useDevice, useEngine } from '../support/gpu.ts';
import { worstRow } from '../support/recordings.ts';

const device = useDevice();

test('a run whose weights do not stay on the GPU, and which is sent in parts, is the same run', async () => {
  const model = await openModel(modelPath('llama'));
  const capture = { prompt: PROMPT, decodeSteps: 1, sampling: GREEDY };
  const resident = await useEngine(device(), model);
  const whole = await captureTrace(resident, model, capture);

  setLimits(BUDGET, { chunk: 2 ** 15, gpuWeights: 20_000, logits: 10 * 4 * model.spec.vocabSize });
  const streamed = await useEngine(device(), model, { boundsMemory: true, kernels: { maxBindingBytes: 2 ** 14 } });
  const path = join(temporaryFolder(), 'run.safetensors');
  let parts = 0;
  const send: PartSender = async (recordings) =>
    writeFileSync(partName(path, parts++), writeTraceFile({ tokens: null, recordings, metadata: {} }));
  const run = runnerInWindow(async (job) => {
    writeFileSync(path, writeTraceFile(await captureTrace(streamed, model, job.capture, {}, send)));
    return path;
  });
  const trace = (await run({ path: '', patch: {}, kernels: {}, capture: { ...capture, isForDiagnosis: true } }, {}))!;

  expect(parts).toBeGreaterThan(1);
  expect(streamed.stats().memory.weights).toBeLessThan(resident.stats().memory.weights / 4);
  const lastLogits = keepTokens(whole.recordings.get('logits')!, (token) => token >= whole.tokens!.length - 5)!;
  const wanted = new Map([...whole.recordings, ['logits', lastLogits]]);
  expect([...trace.recordings].map(([name, { rows }]) => [name, rows])).toEqual(
    [...wanted].map(([name, { rows }]) => [name, rows]),
  );
  expect(worstRow(trace.recordings, wanted).error).toBeLessThan(1e-5);
  expect(trace.metadata).toMatchObject({ order: whole.metadata.order, nextToken: whole.metadata.nextToken });
});
