import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { connect, remote } from '../../src/core/api/rpc.ts';
import { textChannel } from '../../src/core/api/text-channel.ts';
import { FaultlineError } from '../../src/core/errors.ts';

/** Both ends of a pipe that carries only text, as between the page and its host. */
function link(served: object) {
  const receivers: ((text: string) => void)[] = [];
  const end = (side: number) =>
    textChannel(
      (text) => void setImmediate(() => receivers[1 - side](text)),
      (receive) => (receivers[side] = receive),
    );
  const host = connect(end(0), served);
  const page = connect(end(1));
  return { api: remote<any>(page), host, page };
}

test('values that JSON would lose arrive whole', async () => {
  const { api } = link({ area: { echo: async (value: unknown) => value } });
  const value = { values: new Float32Array([1.5, NaN]), byName: new Map([['a', -Infinity]]), absent: undefined };
  expect(await api.area.echo(value)).toEqual(value);
});

test('an error keeps its code and details', async () => {
  const { api } = link({ fail: () => Promise.reject(new FaultlineError('truncated', 'Too short.', { file: 'a' })) });
  await expect(api.fail()).rejects.toMatchObject({ code: 'truncated', message: 'Too short.', details: { file: 'a' } });
});

test('a result that cannot be sent fails its call', async () => {
  const { api } = link({ leak: async () => ({ run() {} }) });
  await expect(api.leak()).rejects.toThrow(/function/);
});

test('only the served functions can be called', async () => {
  const { page } = link({ area: { run: async () => 1 } });
  for (const path of [['nothing'], ['area'], ['toString'], ['area', 'run', 'constructor']]) {
    await expect(page.call(path, [])).rejects.toMatchObject({ code: 'unknown-method' });
  }
});

test('a callback answers, and can itself be handed a task', async () => {
  const { api } = link({ work: ({ helper }: any, task: any) => helper(20, task) });
  const onProgress = vi.fn();
  const helper = async (value: number, task: any) => {
    task.onProgress({ label: 'Helping' });
    return value + 1;
  };
  expect(await api.work({ helper }, { onProgress })).toBe(21);
  expect(onProgress).toHaveBeenCalledWith({ label: 'Helping' });
});

test("a flood of progress is thinned, but each step's end arrives", async () => {
  const { api } = link({
    async count({ onProgress }: any) {
      for (let done = 1; done <= 10_000; done++) onProgress({ label: 'Counting', done, total: 10_000 });
    },
  });
  const onProgress = vi.fn();
  await api.count({ onProgress });
  expect(onProgress.mock.calls.length).toBeLessThan(5000);
  expect(onProgress).toHaveBeenLastCalledWith({ label: 'Counting', done: 10_000, total: 10_000 });
});

test('cancelling reaches the other side, also where it came first', async () => {
  const { api } = link({
    async wait({ signal }: any) {
      if (!signal.aborted) await once(signal, 'abort');
      signal.throwIfAborted();
    },
  });
  const controller = new AbortController();
  const waiting = api.wait({ signal: controller.signal });
  controller.abort();
  await expect(waiting).rejects.toMatchObject({ code: 'cancelled' });
  await expect(api.wait({ signal: AbortSignal.abort() })).rejects.toMatchObject({ code: 'cancelled' });
});

test('closing cancels running calls and fails waiting ones', async () => {
  const started = Promise.withResolvers<AbortSignal>();
  const { api, host, page } = link({ wait: ({ signal }: any) => new Promise(() => started.resolve(signal)) });
  const waiting = api.wait({ signal: new AbortController().signal });
  const signal = await started.promise;
  host.close();
  page.close();
  expect(signal.aborted).toBe(true);
  await expect(waiting).rejects.toMatchObject({ code: 'disconnected' });
});
