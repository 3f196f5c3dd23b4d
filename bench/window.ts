// The longest tasks on the window's thread, with 10,000 runs in history:
// `npm run bench:window [-- CANDIDATE REFERENCE]`.
// Tasks are timed by the thread's own CPU time, from Chromium's tracing, so that other processes do not count.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeValues } from '../src/core/formats/dtypes.ts';
import { openArtifact } from '../src/core/formats/open-artifact.ts';
import { writeSafetensors } from '../src/core/formats/safetensors/write.ts';
import { valueCount } from '../src/core/formats/shape.ts';
import { runDiagnosis } from '../src/main/diagnosis/run-diagnosis.ts';
import { locate } from '../src/main/files/disk.ts';
import { resourcePath } from '../src/main/files/paths.ts';
import { openHistory } from '../src/main/history/history.ts';
import { launchChromium } from '../src/main/hosts/chromium.ts';
import { startLoopbackHost } from '../src/main/hosts/loopback.ts';

const TARGET_MS = 100;
const [candidate, reference] = process.argv.slice(2);

const home = (process.env.FAULTLINE_HOME = mkdtempSync(join(tmpdir(), 'faultline-bench-')));
openHistory().database.run(
  `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
   INSERT INTO runs (id, kind, title, status, verdict, started_at)
   SELECT printf('%012x', i), 'loop', 'run ' || i, 'finished', 'green', '2024-05-01' FROM n`,
);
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

/** The demo model, with its two tables repeated to `vocabSize` rows. */
async function demoWithVocabulary(vocabSize: number) {
  const path = join(home, 'large-vocabulary');
  cpSync(resourcePath('demo'), path, { recursive: true });
  const tensors = [];
  for (const { name, dtype, shape, bytes } of (await openArtifact(await locate(path))).tensors.values()) {
    const values = decodeValues(dtype, await bytes.read(0, bytes.size), valueCount(shape));
    const grown = /embed_tokens|lm_head/.test(name) ? [vocabSize, shape[1]] : shape;
    const data = new Float32Array(valueCount(grown)).map((_, index) => values[index % values.length]);
    tensors.push({ name, dtype: 'F32' as const, shape: grown, data });
  }
  writeFileSync(join(path, 'model.safetensors'), writeSafetensors(tensors));
  const config = JSON.parse(readFileSync(join(path, 'config.json'), 'utf8'));
  writeFileSync(join(path, 'config.json'), JSON.stringify({ ...config, vocab_size: vocabSize }));
  return path;
}

// Plain selectors, since Playwright's search by role runs long tasks of its own on the page's thread.
const verdict = page.locator('[aria-label=Verdict]');
await page.setViewportSize({ width: 1280, height: 800 });
await page.goto(candidate ? `${host.url}#/diagnosis?${new URLSearchParams({ candidate, reference })}` : host.url);
const start = candidate
  ? page.locator('button[type=submit]')
  : page.locator('main button', { hasText: 'Try the demo' });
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
async function inspectLogits() {
  await page.locator('button[aria-label^="logits:"]').click();
  await page.locator('[role=dialog] [role=tab]', { hasText: 'Values' }).click();
  await page.locator('[role=dialog] canvas').first().waitFor();
  await page.keyboard.press('Escape');
}
await measure('Inspecting the logits', inspectLogits);

const goTo = (route: string) => page.evaluate((hash) => (location.hash = hash), `#/${route}`);
const large = await demoWithVocabulary(150_000);
await measure('A check of 300 MB', async () => {
  await goTo(`library?${new URLSearchParams({ path: large })}`);
  await page.locator('[aria-label=Tensors] tbody tr').first().waitFor();
});
const { runId } = await runDiagnosis({ candidate: large, reference: large, engine: 'cpu' });
await measure('A result and its logits, with a vocabulary of 150,000', async () => {
  await goTo(`diagnosis?run=${runId}`);
  await page.locator('h1', { hasText: 'large-vocabulary against' }).waitFor();
  await inspectLogits();
});
await measure('The history', async () => {
  await goTo('history');
  await page.locator('[aria-label="Saved runs"] li').first().waitFor();
});
await page.locator('footer button', { hasText: 'Terminal' }).click();
const screen = page.locator('.xterm-rows').first();
await screen.filter({ hasText: /\S/ }).waitFor();
await measure('100,000 lines in the terminal', async () => {
  await page.keyboard.insertText(`node -e "for (let i = 0; i <= 1e5; i++) console.log('line ' + i)"`);
  await page.keyboard.press('Enter');
  await screen.filter({ hasText: 'line 100000' }).waitFor();
});

await context.close();
await host.close();
rmSync(home, { recursive: true, force: true });
