import { expect, onTestFinished, test, vi } from 'vitest';
import { openHistory } from '../../src/main/history/history.ts';
import { job } from '../../src/main/jobs/job.ts';
import { temporaryFolder } from '../support/fixtures.ts';

test('a job calls back from its thread, and cancelling it is recorded', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const controller = new AbortController();
  const onProgress = vi.fn();
  const cancelMidway = async () => {
    controller.abort();
    return null;
  };
  const running = job('diagnose')({ candidate: 'demo', reference: 'demo' }, cancelMidway, {
    signal: controller.signal,
    onProgress,
  });
  await expect(running).rejects.toMatchObject({ code: 'cancelled' });
  expect(onProgress).toHaveBeenCalled();
  expect(openHistory().listRuns({ limit: 2 })).toMatchObject([{ status: 'cancelled' }]);
});

test("a job's error keeps its code", async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const inspected = job('inspectStage')({ runId: 'abc', name: 'logits', against: 'expected' }, async () => null, {});
  await expect(inspected).rejects.toMatchObject({ code: 'no-such-run' });
});

test('the run of a job that ignores its cancel is ended for it', async () => {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const controller = new AbortController();
  const hang = () => {
    controller.abort();
    vi.runOnlyPendingTimers();
    return new Promise<never>(() => {});
  };
  const running = job('diagnose')({ candidate: 'demo', reference: 'demo' }, hang, { signal: controller.signal });
  await expect(running).rejects.toMatchObject({ code: 'cancelled' });
  expect(openHistory().listRuns({ limit: 2 })).toMatchObject([{ status: 'cancelled' }]);
});
