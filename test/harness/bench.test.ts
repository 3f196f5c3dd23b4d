import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { compareWithBaseline, type Baseline } from '../../src/core/harness/checks/baseline.ts';
import { distribution } from '../../src/core/harness/metrics.ts';
import { harness, statuses, useFreshHome } from '../support/harness.ts';

useFreshHome();

function timed(decodeSamples: number[], metrics = {}): Baseline {
  return {
    surface: 'node',
    deviceInfo: { name: 'SwiftShader' },
    metrics: { prompt: 'a', promptTokenIds: [1], generatedTokenIds: [2, 3], ...metrics },
    benchmark: { timings: { firstTokenMs: distribution([10]), decodeMs: distribution(decodeSamples) } },
    runtimeConfig: { inference: { generation: { maxTokens: 2 }, sampling: {} } },
  };
}

const against = (current: Baseline) =>
  compareWithBaseline(current, timed([99, 100, 101]), { name: 'old', tolerance: 0.1 });

test("quartiles are NumPy's", () => {
  expect(distribution([7, 1, 4, 10])).toMatchObject({
    min: 1,
    q1: 3.25,
    median: 5.5,
    q3: 7.75,
    max: 10,
    spread: 4.5 / 5.5,
  });
});

test.each([
  [[104, 105, 106], 'same'],
  [[60, 130, 200], 'same'],
  [[119, 120, 121], 'slower'],
  [[49, 50, 51], 'faster'],
])('%j against 100 ms is %s', (samples, change) => {
  const { comparison, classification } = against(timed(samples));
  expect(comparison.timings[1].change).toBe(change);
  expect(classification).toBe(change === 'slower' ? 'benchmark-only' : null);
});

test('other output is never benchmark-only, and other work is not compared', () => {
  const changed = against(timed([500], { generatedTokenIds: [2, 4] }));
  expect([changed.classification, statuses(changed)]).toEqual([null, { output: 'failed', speed: 'skipped' }]);
  expect(against(timed([500], { promptTokenIds: [0, 1] })).classification).toBe('tokenization');
  expect(() => against(timed([100], { prompt: 'b' }))).toThrow(/ran with prompt "a"/);
});

test('a run repeats, saves a baseline, and fails against a faster one', async () => {
  const patch = { shared: { benchmark: { run: { warmupRuns: 1, timedRuns: 3, maxNewTokens: 2 } } } };
  const request = { inferenceInput: { prompt: 'Ada has' } };
  const { benchmark, metrics, verdict } = await harness('bench', {
    request,
    patch,
    run: { bench: { saveBaseline: 'main' } },
  });
  expect([verdict, metrics!.tokensGenerated]).toEqual(['complete', 2]);
  expect(metrics!.decodeMs).toBe(benchmark!.timings.decodeMs!.samples.toSorted((a, b) => a - b)[1]);

  const saved = JSON.parse(readFileSync(benchmark!.savedBaseline!, 'utf8'));
  saved.result.benchmark.timings.decodeMs = distribution([1e-6]);
  writeFileSync(benchmark!.savedBaseline!, JSON.stringify(saved));
  const slower = await harness('bench', { request, patch, run: { bench: { baseline: 'main' } } });
  expect(slower).toMatchObject({ verdict: 'failed', classification: 'benchmark-only' });
});
