import { expect, test } from 'vitest';
import { judgeParity, type SurfaceRun } from '../../src/core/harness/checks/parity.ts';
import { diagnoseRun } from '../../src/main/harness/reference.ts';
import { applyModelPatch } from '../../src/core/model/patch/apply-patch.ts';
import { createCpuEngine } from '../../src/core/reference/cpu-engine.ts';
import { captureTrace } from '../../src/core/runtime/capture.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { openModel } from '../../src/main/models/resolve.ts';

test('a wrong choice of token is no near tie, even after a fault that both surfaces have', async () => {
  const reference = await openModel('demo');
  const faulty = await applyModelPatch(reference, { embeddingScale: 1.1 });
  const request = { prompt: 'Ada has a green', decodeSteps: 0, sampling: GREEDY };
  const recorded = await captureTrace(createCpuEngine(faulty), faulty, request);

  async function run(surface: SurfaceRun['surface'], nextToken: number): Promise<SurfaceRun> {
    const trace = { ...recorded, metadata: { ...recorded.metadata, nextToken } };
    const diagnosis = await diagnoseRun(trace, reference, {});
    expect(diagnosis.firstDivergence?.boundary).toBe('embeddings');
    return { surface, promptTokens: trace.tokens!, generatedTokens: [nextToken], trace, diagnosis };
  }
  const right = recorded.metadata.nextToken!;
  const judged = judgeParity([await run('node', right), await run('browser', right + 1)], true);
  expect(judged).toMatchObject({ classification: 'surface-parity', firstDivergence: { boundary: 'sampling' } });
  expect(judged.checks.at(-1)!.message).toContain('The browser surface is the one');
});
