import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { connect, remote } from '../../src/core/api/rpc.ts';
import type { WorkApi } from '../../src/core/api/work.ts';
import { ApiContext } from '../../src/main/api/context.ts';
import { workApi } from '../../src/main/api/work.ts';
import { Shares } from '../../src/main/hosts/shares.ts';

const TICKET = { id: 'one', kind: 'test', state: { name: 'owl' } };
const METHOD = ['area', 'work'];
const task = (callbacks = {}) => ({ signal: new AbortController().signal, ...callbacks });
const never = () => new Promise(() => {});

function hostOf(work: (...args: any[]) => unknown) {
  const context = new ApiContext(new Shares(), null);
  const served = workApi(context, { area: { work } });
  function openPage() {
    const receivers: ((message: unknown) => void)[] = [];
    const end = (own: number) => ({
      send: (message: unknown) => void setImmediate(() => receivers[1 - own](structuredClone(message))),
      listen: (receive: (message: unknown) => void) => void (receivers[own] = receive),
    });
    const hostSide = connect(end(0), served);
    return { work: remote<WorkApi>(connect(end(1))), close: () => hostSide.close() };
  }
  return { context, openPage };
}

test('the next page gets the progress, the output, the open question and the result of one and the same call', async () => {
  const pageGone = Promise.withResolvers<null>();
  const work = vi.fn(async ({ onProgress, onOutput, ask, signal }) => {
    onProgress({ label: 'First' });
    onProgress({ label: 'Second' });
    await onOutput('seen\n');
    const answer = ask('Is it blank?');
    await pageGone.promise;
    await onOutput('missed\n');
    return [await answer, signal.aborted];
  });
  const { openPage } = hostOf(work);
  const [first, second, third] = [openPage(), openPage(), openPage()];
  const ask = vi.fn(never);
  void first.work.start(TICKET, METHOD, task({ onProgress() {}, onOutput() {}, ask }));
  await vi.waitFor(() => expect(ask).toHaveBeenCalled());
  expect(await second.work.unattended()).toEqual([]);
  await expect(third.work.rejoin('one', METHOD, task())).rejects.toMatchObject({ code: 'work-taken' });

  first.close();
  pageGone.resolve(null);
  expect(await second.work.unattended()).toEqual([TICKET]);
  const heard = { onProgress: vi.fn(), onOutput: vi.fn(), ask: vi.fn(async () => 'yes') };
  expect(await second.work.rejoin('one', METHOD, task(heard))).toEqual(['yes', false]);
  expect(heard.onProgress).toHaveBeenCalledExactlyOnceWith({ label: 'Second' });
  expect(heard.onOutput).toHaveBeenCalledExactlyOnceWith('seen\nmissed\n');
  expect(work).toHaveBeenCalledOnce();
  second.close();
  expect(await third.work.unattended()).toEqual([]);
});

test('work that ends with no page keeps its error, and the end of a long output, for the next', async () => {
  const pageGone = Promise.withResolvers<null>();
  const { context, openPage } = hostOf(async ({ onOutput }) => {
    await pageGone.promise;
    for (let line = 0; line < 5000; line++) await onOutput(`line ${line} ${'.'.repeat(1000)}\n`);
    throw new Error('It broke.');
  });
  const [first, second] = [openPage(), openPage()];
  void first.work.start(TICKET, METHOD, task({ onOutput() {} }));
  await first.work.unattended();
  first.close();
  pageGone.resolve(null);
  await context.keptCalls.get('one')!.ended;
  const onOutput = vi.fn();
  await expect(second.work.rejoin('one', METHOD, task({ onOutput }))).rejects.toThrow('It broke.');
  const [[text]] = onOutput.mock.calls;
  expect(text.length).toBeLessThan(600_000);
  expect([text.slice(0, 5), text.slice(-1011, -1002)]).toEqual(['line ', 'line 4999']);
});

test('a run that keeps taking its page with it is given up', async () => {
  const { openPage } = hostOf((runInPage, { signal }) => runInPage({ signal }));
  for (let count = 0; count < 3; count++) {
    const page = openPage();
    const crash = vi.fn(never);
    void (count ? page.work.rejoin('one', METHOD, crash, task()) : page.work.start(TICKET, METHOD, crash, task()));
    await vi.waitFor(() => expect(crash).toHaveBeenCalled());
    page.close();
  }
  await expect(openPage().work.rejoin('one', METHOD, never, task())).rejects.toMatchObject({ code: 'window-lost' });
});

test('a host that closes cancels its work, also one that waits for a page, and lets it clean up', async () => {
  const cleanUp = vi.fn();
  const { context, openPage } = hostOf(async ({ ask, signal }) => {
    await Promise.allSettled([ask('Well?'), once(signal, 'abort')]);
    await new Promise((later) => setImmediate(later));
    cleanUp();
  });
  const page = openPage();
  void page.work.start(TICKET, METHOD, task({ ask: never }));
  await page.work.unattended();
  page.close();
  await context.close();
  expect(cleanUp).toHaveBeenCalled();
});
