import { copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { openInvestigation } from '../../src/main/investigation/open.ts';
import { performAction } from '../../src/main/investigation/perform.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { faultline, folderWith, freshHistory, git, SHOP, writeFiles } from '../support/investigation.ts';
import { chooseExport, goTo, LONG_TEST_MS, panel, press } from './investigation-page.ts';

async function exportAs(page: Page, format: string, path: string) {
  await chooseExport(page, format, path);
  await expect.poll(() => existsSync(path), { timeout: 120_000 }).toBe(true);
  // A toast outside the open dialog would be dimmed, and inert.
  await expectPage(page.getByRole('dialog', { name: 'Report', exact: true })).toContainText(`Wrote ${path}`);
  // It covers none of the dialog's buttons.
  await page.getByRole('dialog').getByRole('button', { name: 'Export' }).click({ trial: true, timeout: 3000 });
  const kept = process.env.FAULTLINE_SCREENSHOTS;
  if (kept) copyFileSync(path, join(kept, path.slice(join(path, '..').length + 1)));
  return readFileSync(path, 'utf8');
}

test('a failing test in a git repository goes from symptom to exported report', { timeout: LONG_TEST_MS }, async () => {
  const { folder, firstBad } = SHOP.create();
  const { page, consoleProblems } = await openWorkbench({ route: 'investigations' });
  await page.getByLabel('Failing command').fill('node check.js prices.txt');
  await page.getByLabel('Folder', { exact: true }).fill(folder);
  await saveScreenshots(page, 'investigations');
  await press(page, 'Investigate');
  await expectPage(page.getByRole('heading', { level: 1 })).toHaveText('RangeError: the <b>total</b> is 3, not 7');
  await expectPage(panel(page, 'What is known')).toContainText(
    `main at ${git(folder, 'rev-parse', '--short=12', 'HEAD')}`,
  );
  await saveScreenshots(page, 'investigation-opened');

  await press(page, 'Cut the lines of prices.txt');
  await expectPage(panel(page, 'Minimise')).toContainText('from 5 lines to 1');
  await press(page, 'Go to Hypothesise');
  await panel(page, 'Likely causes').getByRole('button', { name: 'Take' }).first().click();
  await expectPage(panel(page, 'Hypotheses')).toContainText('A bound is off by one.');
  await saveScreenshots(page, 'investigation-hypotheses');
  await goTo(page, 'Traceback');
  await expectPage(panel(page, 'Frames').locator('.monaco-editor')).toContainText('RangeError');
  await saveScreenshots(page, 'investigation-traceback');
  await goTo(page, 'Bisect');
  await press(page, 'Find the first bad commit');
  await expectPage(page.getByText(`The first bad commit is ${firstBad}`).first()).toBeVisible();
  await saveScreenshots(page, 'investigation-bisect');

  writeFiles(folder, {
    ...SHOP.FIXED,
    'total.test.js': "require('assert').equal(require('./total.js').total([2]), 2);\n",
  });
  await press(page, 'Go to Fix');
  await page.getByLabel('What the fix does').fill('Sum from the first price');
  await press(page, 'Test the fix');
  await expectPage(panel(page, 'The cause').getByLabel('File')).toHaveValue('total.js');
  await page.getByLabel('Why does that cause exist?').fill('A header row was once skipped here.');
  await press(page, 'Save the cause');
  await expectPage(page.getByRole('button', { name: 'Go to Guard' })).toBeVisible();
  await saveScreenshots(page, 'investigation-fix');
  expect(await accessibilityProblems(page)).toEqual([]);
  await press(page, 'Go to Guard');
  await page.getByLabel('Regression test').fill('node total.test.js');
  await press(page, 'Run the guard');
  await expectPage(panel(page, 'Guard')).toContainText(/Without the fix: red\s+With the fix: green/);

  // A script adds to the investigation that is on screen.
  expect(faultline(folder, 'investigate', 'note', '<img src=x onerror=alert(1)> from a script').status).toBe(0);
  await expectPage(page.getByRole('group', { name: 'Timeline' })).toContainText(
    '<img src=x onerror=alert(1)> from a script',
  );

  await press(page, 'Go to Close');
  await press(page, 'Run the checks and close');
  await expectPage(panel(page, 'Closing checks')).toContainText(
    /Original loop: green\s+Wider suite: green\s+Log tags left: 0/,
  );
  await saveScreenshots(page, 'investigation-closed');
  await press(page, 'Export the report');
  const out = folderWith();
  const markdown = await exportAs(page, 'Markdown', join(out, 'shop.md'));
  expect(markdown).toContain(firstBad);
  expect(markdown).toContain('- **Without the fix:** red\n- **With the fix:** green');
  expect(await exportAs(page, 'HTML', join(out, 'shop.html'))).not.toMatch(/<img|<b>/);
  expect(await page.locator('main img, main b, [role=dialog] img, [role=dialog] b').count()).toBe(0);
  expect(git(folder, 'status', '--porcelain')).toBe('M total.js\n?? total.test.js');
  expect(consoleProblems).toEqual([]);
});

test('a wrong GGUF goes from its diagnosis to an exported report', { timeout: LONG_TEST_MS }, async () => {
  const history = freshHistory();
  const folder = folderWith();
  // Windows allows no angle brackets in a name.
  const [sound, wrong] = [
    join(folder, 'sound.gguf'),
    join(folder, process.platform === 'win32' ? '&amp;.gguf' : '<img src=x>.gguf'),
  ];
  expect(faultline(folder, 'convert', 'demo', '--to', 'gguf', '--type', 'F16', '--out', sound).status).toBe(0);
  const bytes = readFileSync(sound);
  const key = 'llama.attention.layer_norm_rms_epsilon';
  bytes.writeFloatLE(0.01, bytes.indexOf(key) + key.length + 4);
  writeFileSync(wrong, bytes);
  const flags = ['--reference', 'demo', '--prompt', '<b>Ada</b> has owls', '--engine', 'cpu'];
  const { runId } = faultline(folder, 'diagnose', wrong, ...flags).result;

  const { page, consoleProblems } = await openWorkbench({ route: `diagnosis?run=${runId}`, home: history.folder });
  await press(page, 'Open an investigation');
  const known = panel(page, 'What is known');
  await expectPage(known).toContainText(
    /Reference\s*demo.*First divergence\s*input_norm in layer 0.*faultline diagnose.* --prompt .*Confirmed cause\s*norm-epsilon/s,
  );
  await saveScreenshots(page, 'investigation-model');
  await press(page, 'Cut the words of the prompt');
  await expectPage(panel(page, 'Minimise')).toContainText('from 3 words to 1');

  await press(page, 'Go to Fix');
  await page.getByLabel('What the fix does').fill('Convert it again, with the right epsilon');
  await page.getByLabel('Change', { exact: true }).selectOption('replace');
  await page.getByLabel('Old argument').selectOption(wrong);
  await page.getByLabel('New argument').fill(sound);
  await press(page, 'Test the fix');
  await expectPage(panel(page, 'Fix')).toContainText('The loop turned green from this change alone.');
  await goTo(page, 'Guard');
  await press(page, 'Run the guard');
  await press(page, 'Go to Close');
  await press(page, 'Run the checks and close');
  await press(page, 'Export the report');

  const html = await exportAs(page, 'HTML', join(folder, 'model.html'));
  expect(html).toMatch(/<h2>Boundaries<\/h2>[^]*<svg[^]*<dt>Cause<\/dt><dd>norm-epsilon[^]*<h2>Conversion status/);
  expect(html).not.toMatch(/<img|<b>|<script|https?:\/\//);
  await saveScreenshots(page, 'investigation-report');
  expect(await exportAs(page, 'PDF', join(folder, 'model.pdf'))).toMatch(/^%PDF-/);
  expect(await page.locator('main img, main b, [role=dialog] img, [role=dialog] b').count()).toBe(0);
  expect(consoleProblems).toEqual([]);
});

test.skipIf(process.platform === 'win32')(
  "the terminal runs faultline in the investigation's folder, takes 100,000 lines, and its last command becomes the loop",
  { timeout: LONG_TEST_MS },
  async () => {
    const history = freshHistory();
    const folder = folderWith({ 'fail.sh': 'echo "Error: from the script"; exit 1' });
    const { id } = faultline(folder, 'investigate', 'open', '--symptom', 'from the script').result;
    const { page, consoleProblems } = await openWorkbench({ route: `investigation?id=${id}`, home: history.folder });
    // As after a restart: the pane is open before the view has its investigation.
    await page.evaluate(() => localStorage.setItem('faultline.v1.pane.open', '"terminal"'));
    await page.reload();
    const screen = page.locator('.xterm-rows:visible');
    await expectPage(screen).toContainText(/\S/);
    const enter = async (line: string, shown: string) => {
      await page.keyboard.insertText(line);
      await page.keyboard.press('Enter');
      await expectPage(screen).toContainText(shown);
    };
    await enter('faultline investigate note "in $(basename "$PWD")"', 'Next:');
    await expectPage(page.getByRole('group', { name: 'Timeline' })).toContainText(`in ${folder.split('/').at(-1)}`);
    await enter('seq 1 100000; echo "$((6 * 7)) done"', '42 done');
    // Ctrl+A and Ctrl+K empty the shell's line.
    await page.keyboard.insertText('exit');
    await page.keyboard.press('Control+A');
    await page.keyboard.press('Control+K');
    await enter('sh \\', 'sh \\');
    await expectPage(screen).toContainText(/sh \\\s*>/);
    await enter('fail.sh', 'Error: from the script');
    await saveScreenshots(page, 'terminal');

    await page.getByRole('button', { name: 'Make the last command the loop' }).click();
    await expectPage(page.getByRole('dialog').getByLabel('Command')).toHaveValue('sh fail.sh');
    await page.getByRole('button', { name: 'Run it' }).click();
    await expectPage(page.getByRole('button', { name: 'Loop , gate met' })).toBeVisible();
    await page.getByRole('tab', { name: 'Loop output' }).click();
    await expectPage(screen).toContainText('Error: from the script');

    for (const place of ['Triage', 'Loop ,', 'Minimise', 'Guard', 'Flakes', 'Ledgers', 'Shapes', 'Rollback']) {
      await goTo(page, place);
      await expectPage(page.getByRole('main').getByRole('region').first()).toBeVisible();
      await saveScreenshots(page, `investigation-${place.replace(/\W/g, '')}`);
    }
    expect(consoleProblems).toEqual([]);
  },
);

test('the history shows 10,000 runs a page at a time, and compares any two', { timeout: LONG_TEST_MS }, async () => {
  const history = freshHistory();
  const save = (title: string, verdict: string, zone: string) =>
    history.saveRun({
      kind: 'other',
      title,
      verdict,
      request: { zone },
      result: { output: `in ${zone}\n` },
      traces: { candidate: new Uint8Array(2000).fill(255) },
    });
  save('the oldest', 'green', 'UTC');
  history.database.run(
    `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9998)
     INSERT INTO runs (id, kind, title, status, verdict, started_at) SELECT printf('%012x', i), 'loop', 'run ' || i, 'finished', 'green', '2024-05-01' FROM n`,
  );
  save('the newest', 'red', 'Asia/Tokyo');

  const { page, consoleProblems } = await openWorkbench({ route: 'history', home: history.folder });
  const rows = page.getByRole('list', { name: 'Saved runs' }).getByRole('listitem');
  await expectPage(rows).toHaveCount(100);
  await expectPage(page.getByText('10,000 runs')).toBeVisible();
  await page.getByLabel('Compare the newest').check();
  await press(page, 'Older');
  await expectPage(rows.first()).toContainText('run 9899');
  await page.getByLabel('Filter runs').fill('oldest');
  await page.getByLabel('Compare the oldest').check();
  await expectPage(page.getByRole('row', { name: 'zone Asia/Tokyo UTC' })).toBeVisible();
  await page.getByLabel('Filter runs').fill('');
  await saveScreenshots(page, 'history');
  expect(await accessibilityProblems(page)).toEqual([]);

  await rows.first().getByRole('link').click();
  await expectPage(page.getByRole('heading', { name: 'the newest' })).toBeVisible();
  await saveScreenshots(page, 'history-run');
  await press(page, 'Reclaim space');
  await saveScreenshots(page, 'history-reclaim');
  await page.getByRole('button', { name: 'Delete' }).click();
  await expectPage(page.getByText('Freed 2 kB.')).toBeVisible();
  expect(consoleProblems).toEqual([]);
});

test(
  'a person answers a loop and judges a probe, and repeats and a rollback ask first',
  { timeout: LONG_TEST_MS },
  async () => {
    const history = freshHistory();
    const { folder } = SHOP.create();
    writeFiles(folder, { 'notes.txt': 'unsaved\n' });
    const id = await openInvestigation({ symptom: 'The page is blank', folder, irreversible: true }, {});
    const { page, consoleProblems } = await openWorkbench({ route: `investigation?id=${id}`, home: history.folder });
    const answer = (dialog: string, name: string) =>
      page.getByRole('dialog', { name: dialog }).getByRole('button', { name, exact: true }).click();

    await page.getByLabel('Kind of loop').selectOption('manual');
    await page.getByLabel('Questions').fill('Is the page blank? (no)');
    await press(page, 'Set and run');
    await answer('The loop asks', 'Yes');
    await press(page, 'Go to Minimise');
    await press(page, 'Pass over');
    for (const statement of ['The cache', 'The route', 'The build']) {
      await performAction(
        id,
        { type: 'hypothesis', hypothesis: { statement, prediction: 'Without it, the page shows.' } },
        {},
      );
    }
    await press(page, 'Run the probe');
    await answer('The loop asks', 'No');
    await expectPage(page.getByText('Did the prediction hold?')).toBeVisible();
    await saveScreenshots(page, 'investigation-probe');
    await press(page, 'Confirm');
    await expectPage(page.getByRole('button', { name: 'Go to Fix' })).toBeVisible();

    await goTo(page, 'Flakes');
    await press(page, 'Measure');
    await answer('Repeat the command?', 'No');
    await goTo(page, 'Rollback');
    await press(page, 'Show what would be lost');
    await expectPage(page.getByRole('dialog')).toContainText('+unsaved');
    await answer('Roll back to', 'Save and roll back');
    await expectPage(page.getByRole('button', { name: 'Restore it' })).toBeVisible();
    expect(git(folder, 'status', '--porcelain')).toBe('');
    expect(history.listRuns({ limit: 10 }).map(({ verdict }) => verdict)).toEqual(['green', 'red']);
    expect(consoleProblems).toEqual([]);
  },
);

test(
  'a flaky test that passes at first is repeated, and pinning finds what it depends on',
  { timeout: LONG_TEST_MS },
  async () => {
    const source = `const fs = require('fs'); fs.appendFileSync('count', 'x'); const run = fs.statSync('count').size;
    if (!process.env.SOURCE_DATE_EPOCH && run > 3 && run % 2) throw new Error('past midnight');`;
    const { page, consoleProblems } = await openWorkbench();
    await press(page, 'Track down a failing or flaky test');
    await page.getByLabel('Failing command').fill('node flaky.cjs');
    await page.getByLabel('Folder', { exact: true }).fill(folderWith({ 'flaky.cjs': source }));
    await press(page, 'Investigate');
    await panel(page, 'What is known').waitFor();
    await saveScreenshots(page, 'flaky-opened');
    await press(page, 'Repeat it, in case the bug is rare');
    await expectPage(page.getByRole('heading', { level: 1 })).toHaveText('Error: past midnight');
    await press(page, 'Go to Flakes');
    await expectPage(panel(page, 'Failure rate')).toContainText('20 of 40 failed');
    await press(page, 'Pin and measure');
    await expectPage(panel(page, 'Pins').getByRole('row', { name: /^clock/ })).toContainText('0 of 40');
    await saveScreenshots(page, 'flaky-pinned');
    expect(await accessibilityProblems(page)).toEqual([]);
    expect(consoleProblems).toEqual([]);
  },
);
