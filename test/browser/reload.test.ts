import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import { openHistory } from '../../src/main/history/history.ts';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';
import { folderWith, freshHistory, NODE, repository, writeFiles } from '../support/investigation.ts';

vi.setConfig({ testTimeout: 400_000 });

/** The fixtures are checked and converted in a moment, so these jobs wait here until the test lets them go. */
const held = vi.hoisted(() => new Map<string, PromiseWithResolvers<null>>());
vi.mock('../../src/main/jobs/job.ts', async (original) => {
  const { job } = await original<any>();
  const heldJob =
    (name: string) =>
    async (...args: any[]) => {
      if (held.has(name)) args.at(-1).onProgress({ label: `Halfway through ${name}`, done: 1, total: 2 });
      await held.get(name)?.promise;
      return job(name)(...args);
    };
  return { job: heldJob };
});

function hold(name: string) {
  const gate = Promise.withResolvers<null>();
  held.set(name, gate);
  return () => {
    held.delete(name);
    gate.resolve(null);
  };
}

const press = (page: Page, name: string) => page.getByRole('main').getByRole('button', { name, exact: true }).click();
const statusesOf = (kind: string) =>
  openHistory()
    .listRuns({ kind, limit: 9 })
    .map(({ status }) => status);

/** Resolves to whether the page asked first. */
async function reload(page: Page) {
  let hasAsked = false;
  const accept = (dialog: any) => ((hasAsked = true), dialog.accept());
  page.on('dialog', accept);
  await page.reload();
  page.off('dialog', accept);
  await page.getByRole('main').waitFor();
  return hasAsked;
}

test('a check and a conversion go on through a reload, with their progress', async () => {
  const finishCheck = hold('check');
  const { page, consoleProblems } = await openWorkbench({
    route: `library?${new URLSearchParams({ path: modelPath('llama') })}`,
  });
  const main = page.getByRole('main');
  await main.getByText('Halfway through check').click();
  expect(await reload(page)).toBe(false);
  await expectPage(main).toContainText('Halfway through check');
  finishCheck();
  await expectPage(main.getByText('Intact', { exact: true })).toBeVisible();
  expect(statusesOf('check')).toEqual(['finished']);

  const finishConversion = hold('convert');
  const out = join(temporaryFolder(), 'owl.gguf');
  await press(page, 'Convert');
  await page.getByLabel('Output', { exact: true }).fill(out);
  await reload(page);
  await press(page, 'Convert');
  await expectPage(main).toContainText('Halfway through convert');
  expect(await reload(page)).toBe(false);
  await expectPage(main).toContainText('Halfway through convert');
  await expectPage(page.getByRole('contentinfo')).toContainText('Converting 50%');
  finishConversion();
  await expectPage(page.getByRole('button', { name: 'Open in the library' })).toBeVisible();
  expect([existsSync(out), statusesOf('convert')]).toEqual([true, ['finished']]);
  expect(consoleProblems).toEqual([]);
});

test("a diagnosis asks before its run in the window is lost, goes on after a reload, and is no demo's to cancel", async () => {
  const { page, host, consoleProblems } = await openWorkbench({ route: 'diagnosis?candidate=demo&reference=demo' });
  const main = page.getByRole('main');
  await page.clock.install();
  // The window's run cannot read its model, so it lasts.
  await page.context().route('**/files/**', () => {});
  const runBegins = () => page.context().waitForEvent('request', (request) => request.url().includes('/files/'));
  await page.getByRole('textbox', { name: 'Prompt' }).fill('The slow one');
  await Promise.all([runBegins(), press(page, 'Diagnose')]);

  await page.getByRole('link', { name: 'Home' }).click();
  await page.getByRole('button', { name: 'Try the demo' }).click();
  await expectPage(page.getByRole('dialog')).toContainText('Cancel the running diagnosis?');
  await saveScreenshots(page, 'diagnosis-running');
  await page.getByRole('button', { name: 'Keep' }).click();

  const [, hasAsked] = await Promise.all([runBegins(), reload(page)]);
  expect(hasAsked).toBe(true);
  await expectPage(page.getByRole('contentinfo')).toContainText('Diagnosing demo');
  expect(statusesOf('diagnose')).toEqual(['running']);

  await page.goto(`${host.url}#/diagnosis?candidate=another&reference=demo`);
  await page.clock.fastForward(10_000);
  await press(page, 'Run on the CPU');
  await expectPage(page.getByText('The diagnosis has ended: match')).toBeVisible();
  await expectPage(main.getByRole('combobox', { name: 'Candidate', exact: true })).toHaveValue('another');
  const [{ id }] = openHistory().listRuns({ limit: 1 });
  expect(openHistory().requireRun(id).request).toMatchObject({
    candidate: 'demo',
    prompt: 'The slow one',
    engine: 'cpu',
  });
  await expect.poll(() => statusesOf('diagnose'), { timeout: 60_000 }).toEqual(['finished', 'cancelled']);
  expect(consoleProblems).toEqual([]);
});

test('a loop and a bisect go on through a reload, with their output, and can then be cancelled', async () => {
  const { folder: home } = freshHistory();
  const signals = folderWith({ go: '' });
  const script = `const fs = require('fs'), signals = ${JSON.stringify(signals)};
    const count = fs.readdirSync(signals).length;
    fs.writeFileSync(signals + '/run' + count, '');
    console.log('attempt ' + count);
    const timer = setInterval(() => {
      if (fs.readFileSync(signals + '/go', 'utf8') === 'wait') return;
      clearInterval(timer);
      if (fs.existsSync('bug')) throw new RangeError('the total is short');
    }, 20);`;
  const { folder } = repository([{ 'check.cjs': script }, { notes: '1' }, { bug: '' }, { notes: '2' }]);
  const id = await openInvestigation({ folder, loop: { kind: 'command', command: [NODE, 'check.cjs'], folder } }, {});
  const { page, consoleProblems } = await openWorkbench({ route: `investigation?id=${id}`, home });
  const goTo = (name: string) =>
    page.getByRole('navigation', { name: 'Phases and tools' }).getByRole('button', { name }).click();
  const output = page.locator('.xterm-rows:visible');
  const cancel = page.getByRole('contentinfo').getByRole('button', { name: /^Cancel/ });
  await page.getByRole('button', { name: 'Loop output' }).click();

  writeFiles(signals, { go: 'wait' });
  await goTo('Bisect');
  await press(page, 'Find the first bad commit');
  await expectPage(output).toContainText(/attempt \d/);
  expect(await reload(page)).toBe(false);
  await expectPage(output).toContainText(/attempt \d/);
  await expectPage(cancel).toBeVisible();
  await saveScreenshots(page, 'bisect-after-reload');
  writeFiles(signals, { go: '' });
  await expectPage(cancel).toBeHidden();
  expect(openHistory().listRuns({ kind: 'bisect', limit: 9 })).toMatchObject([{ verdict: 'found' }]);

  writeFiles(signals, { go: 'wait' });
  await goTo('Flakes');
  await press(page, 'Measure');
  await expect.poll(() => statusesOf('loop')[0], { timeout: 60_000 }).toBe('running');
  expect(await reload(page)).toBe(false);
  await expectPage(output).toContainText(/attempt \d/);
  await cancel.click();
  await expectPage(cancel).toBeHidden();
  expect(statusesOf('loop')[0]).toBe('cancelled');
  expect(consoleProblems).toEqual([]);
});

test.skipIf(process.platform === 'win32')('a terminal is the same shell after a reload, with its screen', async () => {
  vi.stubEnv('SHELL', '/bin/bash');
  const typed = join(temporaryFolder(), 'typed');
  const { page, consoleProblems } = await openWorkbench();
  const screen = page.locator('.xterm-rows:visible');
  const enter = async (line: string, shown: string) => {
    await page.keyboard.insertText(line);
    await page.keyboard.press('Enter');
    await expectPage(screen).toContainText(shown);
  };
  await page.getByRole('button', { name: 'Terminal' }).click();
  await expectPage(screen).toContainText(/\S/);
  // It asks the screen where the cursor is, and then waits for a line.
  await enter(
    `printf '\\e[6n'; read -sd R; echo "$((6 * 7)) asked"; read line; echo "$line" >'${typed}'; echo $((7 * 8))`,
    '42 asked',
  );

  expect(await reload(page)).toBe(false);
  await expectPage(screen).toContainText('42 asked');
  await expectPage(page.getByRole('button', { name: 'Investigate the last command' })).toBeEnabled();
  await enter('owl', 'owl56');
  expect(readFileSync(typed, 'utf8')).toBe('owl\n');
  expect(consoleProblems).toEqual([]);
});
