import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import { performAction } from '../../src/main/investigation/perform.ts';
import { importBundle } from '../../src/main/investigation/reports/bundle.ts';
import { exportReport } from '../../src/main/investigation/reports/export-report.ts';
import { loopIn, open } from '../investigation/steps.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { faultline, folderWith, freshHistory, git, TWO_TESTS, writeFiles } from '../support/investigation.ts';
import { chooseExport, goTo, LONG_TEST_MS, panel, press } from './investigation-page.ts';

const answer = (page: Page, dialog: string, name: string) =>
  page.getByRole('dialog', { name: dialog }).getByRole('button', { name, exact: true }).click();

async function markdownPreview(page: Page) {
  await press(page, 'Report');
  const preview = page.getByRole('dialog', { name: 'Report', exact: true }).locator('pre');
  const text = await preview.textContent();
  await page.keyboard.press('Escape');
  return text!;
}

test('only the stated symptom is confirmed, from the bisect to the closing', { timeout: LONG_TEST_MS }, async () => {
  const history = freshHistory();
  const { folder, hashes } = TWO_TESTS.create();
  const { id, now, skipTo } = await open({ loop: { kind: 'command', folder, command: TWO_TESTS.command } });
  await skipTo('minimise');
  const { page, consoleProblems } = await openWorkbench({ route: `investigation?id=${id}`, home: history.folder });
  await expectPage(page.getByRole('heading', { level: 1 })).toHaveText(/^total: AssertionError/);

  // A bisect by a pattern that any failure matches, then twice by the loop's own.
  const range = { over: 'commits' as const, good: hashes[0], bad: hashes[1] };
  await performAction(
    id,
    { type: 'bisect', range, loop: { ...now().loop!, symptom: 'Assertion', failingTest: undefined } },
    {},
  );
  await goTo(page, 'Bisect');
  const bisects = page.getByRole('group', { name: 'Timeline' }).getByText(`The first bad commit is ${hashes[6]}`);
  await press(page, 'Find the first bad commit');
  await expectPage(bisects).toHaveCount(1);
  await page.getByLabel('Good revision').fill(hashes[5]);
  await press(page, 'Find the first bad commit');
  await expectPage(bisects).toHaveCount(2);
  await goTo(page, 'Hypothesise');
  await expectPage(panel(page, 'Hypotheses').locator('p:has(strong)')).toHaveText([
    /confirmed.*Change 6/s,
    /replaced.*Change 1/s,
  ]);

  // The test has been run by hand since the fix, so its junit.xml differs too.
  writeFiles(folder, {
    'total.js': "exports.total = require('./sum.js');\n",
    'sum.js': 'module.exports = 7;\n',
    'junit.xml': '<testsuites/>',
    'sum.test.js': "require('assert').equal(require('./sum.js'), 7);\n",
  });
  await goTo(page, 'Fix');
  await page.getByLabel('What the fix does').fill('Add every price');
  await press(page, 'Test the fix');
  await expectPage(panel(page, 'The cause').getByLabel('File')).toHaveValue('total.js');
  await expectPage(panel(page, 'Fix')).not.toContainText('junit');

  await goTo(page, 'Guard');
  await page.getByLabel('Regression test').fill('node sum.test.js');
  await press(page, 'Run the guard');
  await expectPage(panel(page, 'Guard')).toContainText(/not on this bug \(Error: Cannot find module/);
  await expectPage(page.getByRole('button', { name: 'Guard , gate open' })).toBeVisible();
  await saveScreenshots(page, 'investigation-guard-falls-short');
  await page.getByLabel('Regression test').fill('');
  await press(page, 'Run the guard');
  await press(page, 'Go to Close');
  await page.getByLabel('Cause', { exact: true }).fill('A price was left out.');
  await press(page, 'Run the checks and close');
  await expectPage(panel(page, 'Closing checks')).toContainText(/Cause \(total.js:1\): A price was left out/);
  const [report] = (await markdownPreview(page)).split('## Timeline');
  expect(report).toMatch(/, closed\.\n[^]*Why it fails:\*\* A price was left out/);
  expect(report).not.toContain(`first bad commit is ${hashes[1]}`);

  git(folder, 'checkout', '-q', 'total.js');
  await goTo(page, 'Loop ,');
  await press(page, 'Run the loop');
  await expectPage(page.getByRole('button', { name: 'Close , gate open' })).toBeVisible();
  await expectPage(page.getByText('The loop has failed since the closing checks')).toBeVisible();
  await saveScreenshots(page, 'investigation-reopened');
  await skipTo('close');
  await expectPage(page.getByText('It is closed without proof')).toBeVisible();
  await page.evaluate(() => (location.hash = '#/investigations'));
  await expectPage(panel(page, 'Investigations so far')).toContainText('closed without proof');
  expect(consoleProblems).toEqual([]);
});

test(
  'two confirmed causes are both fixed and closed, and a report tells their patches apart',
  { timeout: LONG_TEST_MS },
  async () => {
    const history = freshHistory();
    const patch = '{"model":{"rope":{"theta":10000},"finalNorm":{"skip":true}}}';
    const flags = ['--prompt', 'Ada has a green owl', '--engine', 'cpu', '--runtime-config', patch];
    const { runId } = faultline(folderWith(), 'diagnose', 'demo', '--reference', 'demo', ...flags).result;
    const { id, skipTo } = await open({ runId });
    await skipTo('minimise', 'guard');
    const { page, consoleProblems } = await openWorkbench({ route: `investigation?id=${id}`, home: history.folder });
    const both = /rope-theta[^]*norm-skipped/;
    await expectPage(panel(page, 'What is known')).toContainText(both);
    await press(page, 'Test the fix');
    await expectPage(panel(page, 'Fix')).toContainText('The loop turned green from this change alone.');
    await goTo(page, 'Close');
    await press(page, 'Run the checks and close');
    await expectPage(panel(page, 'Closing checks').locator('pre')).toContainText(both);
    const report = await markdownPreview(page);
    expect(report).toMatch(/### Fix for rope-theta.*\n\n```json\n\{"model":\{"rope":\{"theta":(?!10000\})\d/);
    expect(report).toMatch(/### Not a fix.* rope-theta .*\n\n```json\n\{"model":\{"rope":\{"theta":10000\}/);
    expect(consoleProblems).toEqual([]);
  },
);

test('nothing is repeated, replaced, lost or given away unasked', { timeout: LONG_TEST_MS }, async () => {
  vi.stubEnv('MY_CLIENT', 'Hidden client');
  freshHistory();
  const folder = folderWith({ 'notes.md': 'mine' });
  const send = "require('fs').appendFileSync('sent', 'x'); process.exit(Number(!process.env.MENDED))";
  const { id, act, skipTo } = await open({
    loop: { ...loopIn(folder, '-e', send), env: { BASH_ENV: 'setup.sh' } },
    irreversible: true,
  });
  await skipTo('minimise', 'hypothesise', 'probe', 'guard');
  await act({ type: 'fix', description: 'Mend it', variation: { env: { MENDED: 'yes' } }, allowRepeats: true });
  const bundles = [];
  for (const cause of ['The first cause', 'The second cause']) {
    await act({ type: 'close', suite: null, insight: { cause }, allowRepeats: true });
    bundles.push((await exportReport(id, 'bundle', { path: join(folderWith(), 'bug.faultline') }, {})).path);
  }
  const sent = () => readFileSync(join(folder, 'sent'), 'utf8');
  const sentBefore = sent();
  const history = freshHistory();
  await importBundle(bundles[0], {});
  const { page, consoleProblems } = await openWorkbench({ route: 'investigations', home: history.folder });
  await expectPage(panel(page, 'Insights')).toContainText('The first cause');
  await importBundle(bundles[1], {});
  await expectPage(panel(page, 'Insights')).toContainText('The second cause');
  await panel(page, 'Investigations so far').getByRole('link').click();
  await expectPage(panel(page, 'What it would run')).toContainText(/BASH_ENV=setup.sh .*MENDED=yes/s);
  await saveScreenshots(page, 'investigation-imported');
  expect(await accessibilityProblems(page)).toEqual([]);

  const typed = {
    Triage: 'Title',
    'Loop ,': 'Command',
    Hypothesise: 'Hypothesis',
    Fix: 'What the fix does',
    Guard: 'Regression test',
    Close: 'Cause',
    Bisect: 'Good revision',
    Flakes: 'Also in its suite',
    Ledgers: 'Name',
    Shapes: 'Steps',
  };
  for (const [place, label] of Object.entries(typed)) {
    await goTo(page, place);
    await page.getByLabel(label, { exact: true }).fill(`Typed in ${label}`);
  }
  await page.reload();
  for (const [place, label] of Object.entries(typed)) {
    await goTo(page, place);
    await expectPage(page.getByLabel(label, { exact: true })).toHaveValue(`Typed in ${label}`);
  }

  for (const [place, button] of [
    ['Loop ,', 'Run the loop'],
    ['Fix', 'Test the fix'],
  ]) {
    await goTo(page, place);
    await press(page, button);
    await answer(page, 'Repeat the command?', 'No');
  }
  expect(sent()).toBe(sentBefore);

  await press(page, 'Report');
  const report = page.getByRole('dialog', { name: 'Report', exact: true });
  await chooseExport(page, 'Markdown', join(folder, 'x.pdf'));
  await expectPage(report).toContainText('x.pdf is named as pdf, but would hold markdown');
  await chooseExport(page, 'Markdown', join(folder, 'notes.md'));
  await page.getByRole('dialog', { name: 'Replace the file?' }).waitFor();
  await saveScreenshots(page, 'investigation-replace');
  await answer(page, 'Replace the file?', 'Keep');
  expect([existsSync(join(folder, 'x.pdf')), readFileSync(join(folder, 'notes.md'), 'utf8')]).toEqual([false, 'mine']);
  await chooseExport(page, 'Markdown', join(folder, 'notes.md'));
  await answer(page, 'Replace the file?', 'Replace');
  await expectPage(report).toContainText(`Wrote ${join(folder, 'notes.md')}`);
  await chooseExport(page, 'JSON', join(folder, 'records'));
  await expectPage(report).toContainText(`Wrote ${join(folder, 'records.json')}`);
  expect(readFileSync(join(folder, 'records.json'), 'utf8')).not.toMatch(/MY_CLIENT|Hidden client/);
  expect(consoleProblems).toEqual([]);
});
