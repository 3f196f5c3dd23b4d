// The longest tasks on the window's thread during a diagnosis: `npm run bench:window [-- CANDIDATE REFERENCE]`.
// Tasks are timed by the thread's own CPU time, from Chromium's tracing, so that other processes do not count.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { launchChromium } from '../src/main/hosts/chromium.ts';
import { startLoopbackHost } from '../src/main/hosts/loopback.ts';

const TARGET_MS = 100;
const [candidate, reference] = process.argv.slice(2);

const home = (process.env.FAULTLINE_HOME = mkdtempSync(join(tmpdir(), 'faultline-bench-')));
const host = await startLoopbackHost();
const { context } = await launchChromium();
const [page] = context.pages();
const tracing = await context.newCDPSession(page);
page.setDefaultTimeout(0);

async function measure(name: string, work: () => Promise<unknown>) {
  const events: any[] = [];
  tracing.removeAllListeners().on('Tracing.dataCollected', ({ value }) => events.push(...value));
  await tracing.send('Tracing.start', {
    traceConfig: { includedCategories: ['disabled-by-default-devtools.timeline'] },
  });
  await work();
  await page.waitForTimeout(1000);
  await Promise.all([
    new Promise((done) => tracing.once('Tracing.tracingComplete', done)),
    tracing.send('Tracing.end'),
  ]);

  const threadOf = ({ pid, tid }: any) => `${pid} ${tid}`;
  const mainThreads = events.filter(({ args }) => args?.name === 'CrRendererMain').map(threadOf);
  const tasks = events.filter((event) => event.name === 'RunTask' && mainThreads.includes(threadOf(event)));
  const longest = tasks.map(({ tdur = 0 }) => Math.round(tdur / 1000)).sort((a, b) => b - a);
  console.log(`${name}: ${tasks.length} tasks, the longest ${longest.slice(0, 4).join(', ')} ms`);
  if (!(longest[0] <= TARGET_MS)) process.exitCode = 1;
}

// Plain selectors, since Playwright's search by role runs long tasks of its own on the page's thread.
const verdict = page.locator('[aria-label=Verdict]');
await page.setViewportSize({ width: 1280, height: 800 });
await page.goto(candidate ? `${host.url}#/diagnosis?${new URLSearchParams({ candidate, reference })}` : host.url);
const start = page.locator(candidate ? 'button[type=submit]' : 'button.primary');
await start.hover();

await measure('The first diagnosis, with the editor loading', async () => {
  await start.click();
  await verdict.waitFor();
  await page.locator('.view-lines').waitFor();
});
await measure('A second diagnosis', async () => {
  const first = await verdict.elementHandle();
  await page.locator('header button', { hasText: 'Run again' }).click();
  await first!.waitForElementState('hidden');
  await verdict.waitFor();
});
await measure('Inspecting the logits', async () => {
  await page.locator('button[aria-label^="logits:"]').click();
  await page.locator('dialog [role=tab]', { hasText: 'Values' }).click();
  await page.locator('dialog canvas').first().waitFor();
});

await context.close();
await host.close();
rmSync(home, { recursive: true, force: true });
