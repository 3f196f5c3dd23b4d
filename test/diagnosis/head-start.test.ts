import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { advance, type Task } from '../../src/core/task.ts';
import { headStart } from '../../src/main/work/head-start.ts';

function counting() {
  const steps: number[] = [];
  async function work(task: Task) {
    for (let done = 0; done < 4; done++) {
      advance(task, { label: 'Counting', done });
      steps.push(done);
      await setImmediate();
    }
    return 'counted';
  }
  return { steps, work, onProgress: vi.fn() };
}

test('work that has a head start tells of its progress only once it is wanted', async () => {
  const { work, onProgress } = counting();
  const started = headStart(work, { onProgress });
  await started.underWay;
  expect(onProgress).not.toHaveBeenCalled();
  expect(await started.finish()).toBe('counted');
  expect(onProgress.mock.calls.map(([{ done }]) => done)).toEqual([0, 1, 2, 3]);
});

test('it stops when it is not wanted, or when its task is cancelled', async () => {
  const { steps, work, onProgress } = counting();
  await headStart(work, { onProgress }).cancel();
  expect([steps, onProgress.mock.calls]).toEqual([[0], []]);
  await expect(headStart(work, { signal: AbortSignal.abort() }).finish()).rejects.toThrow('aborted');
});
