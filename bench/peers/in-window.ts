// A diagnosis in Chromium over the loopback host, with the memory of both.
import { readFileSync } from 'node:fs';
import { setTimeout as pause } from 'node:timers/promises';
import type { BrowserContext } from 'playwright-core';
import { findChromium, launchChromium } from '../../src/main/hosts/chromium.ts';
import { ensureBuilt } from '../../test/support/build.ts';
import { startFaultline } from './processes.ts';
import { Skipped, type Bench, type Timing } from './row.ts';

const SAMPLE_MS = 500;

/** A page that several processes share is counted once among them. Zero for a process that has ended. */
function proportionalMegabytes(pid: number) {
  try {
    return (1024 * Number(/^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1] ?? 0)) / 1e6;
  } catch {
    return 0;
  }
}

/** The most that all the browser's processes hold together until `work` has ended. */
async function peakDuring(context: BrowserContext, work: Promise<unknown>) {
  const session = await context.browser()!.newBrowserCDPSession();
  let peak = 0;
  for (let hasEnded = false; !hasEnded;) {
    hasEnded = await Promise.race([work.then(() => true), pause(SAMPLE_MS, false)]);
    const { processInfo } = await session.send('SystemInfo.getProcessInfo');
    peak = Math.max(
      peak,
      processInfo.reduce((sum, { id }) => sum + proportionalMegabytes(id), 0),
    );
  }
  return peak;
}

async function addressIn(output: AsyncIterable<unknown>) {
  for await (const line of output) {
    const address = /http:\/\/127\.0\.0\.1:[^"]+/.exec(String(line));
    if (address) return address[0];
  }
  throw new Error('faultline serve gave no address.');
}

async function diagnoseAt(address: string, request: Record<string, string>) {
  const { context } = await launchChromium();
  try {
    const [page] = context.pages();
    await page.goto(`${address}#/diagnosis?${new URLSearchParams(request)}`);
    await page.locator('button[type=submit]').click();
    const start = performance.now();
    const outcome = page.locator('[aria-label=Verdict], main [role=alert]').first();
    const seconds = outcome.waitFor({ timeout: 0 }).then(() => (performance.now() - start) / 1000);
    const browserMegabytes = await peakDuring(context, seconds);
    const text = await outcome.innerText();
    if (!/^\s*match/i.test(text)) throw new Error(`The window gave the wrong answer:\n${text}`);
    return { seconds: await seconds, browserMegabytes };
  } finally {
    await context.close();
  }
}

/** The verdict must be a match. The peak is the host's plus the browser's, though they may not come at the same time. */
export async function diagnoseInWindow(
  bench: Bench,
  request: Record<string, string>,
): Promise<Timing & { browserMegabytes: number }> {
  if (process.platform !== 'linux') throw new Skipped("only Linux tells the browser's memory");
  if (!findChromium()) throw new Skipped('no Chromium was found');
  ensureBuilt('renderer');
  const { child, use } = startFaultline(bench, ['serve', '--port', '0', '--no-open']);
  let found;
  try {
    found = await diagnoseAt(await addressIn(child.stdout.iterator({ destroyOnReturn: false })), request);
  } finally {
    child.kill();
    await child;
  }
  const { peakMegabytes, keptMegabytes } = await use();
  return { ...found, peakMegabytes: peakMegabytes + found.browserMegabytes, keptMegabytes };
}
