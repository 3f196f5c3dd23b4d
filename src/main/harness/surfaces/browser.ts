import type { Page as Tab } from 'playwright-core';
import { connect, remote, type Connection } from '../../../core/api/rpc.ts';
import { textChannel } from '../../../core/api/text-channel.ts';
import type { BrowserOptions } from '../../../core/config/request.ts';
import { FaultlineError } from '../../../core/errors.ts';
import type { PageRunner, SurfacePage } from '../../../core/harness/page-runner.ts';
import type { Task } from '../../../core/task.ts';
import { locate } from '../../files/disk.ts';
import { findChromium, launchChromium } from '../../hosts/chromium.ts';
import { takeBrowserSlot } from './browser-slot.ts';
import { pageSurface, type RunnerPage } from './page.ts';
import type { CacheChoice, Surface } from './surface.ts';

const MAX_CONSOLE_LINES = 1000;
const PAGE_LOAD_MS = 120_000;

/** Chromium on the loopback host's runner page. Null where there is no browser, or it has no adapter. */
export async function openBrowserSurface(
  options: BrowserOptions,
  cache: CacheChoice,
  task: Task,
): Promise<Surface | null> {
  const found = findChromium(options);
  if (!found) return null;
  await using opened = new AsyncDisposableStack();
  const { host, profileFolder } = await takeBrowserSlot(found.channel);
  opened.defer(() => host.close());
  const { context } = await launchChromium({ ...options, profileFolder }).catch((error: Error) => {
    const message = `${found.executablePath} did not start: ${error.message.split('\n')[0]}`;
    throw new FaultlineError('browser-failed', message, { log: error.message });
  });
  opened.defer(() => context.close());

  const tab = context.pages()[0] ?? (await context.newPage());
  const consoleLines = options.console ? watchConsole(tab) : [];
  const connection = await connectToTab(tab, `${host.url}surface.html`);
  opened.defer(endEarly(connection, options.timeoutMs, task));
  const runner = remote<PageRunner>(connection);
  const page: RunnerPage = {
    describe: runner.describe,
    runInference: runner.runInference,
    checkKernels: runner.checkKernels,
    share: async (path) => host.context.shares.share(await locate(path)),
  };
  const version = context.browser()?.version() ?? null;
  const info = { requestedChannel: options.channel ?? null, ...found, version, console: consoleLines };
  const surface = await pageSurface(page, info, cache);
  if (!surface) return null;
  const kept = opened.move();
  return { ...surface, close: () => kept.disposeAsync() };
}

async function connectToTab(tab: Tab, url: string): Promise<Connection> {
  let receive: (text: string) => void = () => {};
  await tab.exposeFunction('toHost' satisfies keyof SurfacePage, (text: string) => receive(text));
  const response = await tab.goto(url, { timeout: PAGE_LOAD_MS });
  if (!response?.ok()) throw new FaultlineError('browser-failed', (await response?.text()) ?? 'The page did not load.');

  const ended = (): void =>
    connection.close(
      new FaultlineError('browser-failed', 'The browser ended during the run. It may have run out of memory.'),
    );
  const send = (text: string): void =>
    void tab.evaluate((message) => (globalThis as unknown as SurfacePage).fromHost(message), text).catch(ended);
  const connection = connect(textChannel(send, (listener) => (receive = listener)));
  tab.on('crash', ended).on('close', ended);
  return connection;
}

/** A page that hangs on the GPU cannot answer, so a cancel or a timeout ends the calls from this side. */
function endEarly(connection: Connection, timeoutMs: number | undefined, { signal }: Task): () => void {
  const cancel = (): void => connection.close(new FaultlineError('cancelled', 'Cancelled.'));
  const message = `The browser did not finish in ${timeoutMs} ms. Raise run.browser.timeoutMs.`;
  const timer = timeoutMs && setTimeout(() => connection.close(new FaultlineError('timeout', message)), timeoutMs);
  signal?.addEventListener('abort', cancel);
  return () => {
    clearTimeout(timer);
    signal?.removeEventListener('abort', cancel);
  };
}

function watchConsole(tab: Tab): string[] {
  const lines: string[] = [];
  const add = (line: string): void => {
    process.stderr.write(`[browser] ${line}\n`);
    if (lines.length < MAX_CONSOLE_LINES) lines.push(line);
  };
  tab.on('console', (message) => add(`${message.type()}: ${message.text()}`));
  tab.on('pageerror', (error) => add(`error: ${error.message}`));
  return lines;
}
