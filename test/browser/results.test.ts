// From a result in the window to its tensors, and out to a file.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { GREEDY } from '../../src/core/runtime/sampling.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { claiming } from '../diagnosis/edit-trace.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { faultyTrace, saved } from '../support/diagnosis.ts';
import { temporaryFolder, tracePath } from '../support/fixtures.ts';
import { chooseFile } from './investigation-page.ts';

test('a result leads to its heads and its cause, and is exported with no investigation', async () => {
  const { page, host, consoleProblems } = await openWorkbench();
  const press = (name: string | RegExp) => page.getByRole('button', { name, exact: true }).first().click();
  const shownRuns: (string | undefined)[] = [];
  const show = async (request: Partial<DiagnosisRequest>) => {
    const { runId } = await runDiagnosis({ candidate: 'demo', reference: 'demo', engine: 'cpu', ...request });
    await page.goto(`${host.url}#/diagnosis?run=${runId}`);
    shownRuns.push(runId);
  };
  const look = async (name: string) => {
    await saveScreenshots(page, name);
    expect(await accessibilityProblems(page)).toEqual([]);
  };
  const showHeads = async (cell: RegExp) => {
    await press(cell);
    await page.getByRole('tab', { name: 'By head' }).click();
  };
  const saveAs = async (format: string, path: string) => {
    await page.getByRole('dialog', { name: 'Export', exact: true }).getByRole('button', { name: format }).click();
    await chooseFile(page, path);
  };
  const folder = temporaryFolder();

  await show({ prompt: 'Ada has a green owl', runtimeConfig: { model: { attention: { kvMapping: 'remainder' } } } });
  await expectPage(page.getByRole('region', { name: 'Cause: gqa-mapping' })).toContainText('model.layers.0.self_attn');
  await look('result-cause');
  await showHeads(/^attention_output in layer 0/);
  await look('result-mixed-heads');
  await press('Record it and run again');
  await expectPage(page.getByRole('region', { name: 'Cause: gqa-mapping' })).toContainText('attention_core');
  await press(/^attention_output in layer 0/);
  await page.getByRole('tab', { name: 'By head' }).click();
  await expectPage(page.getByRole('dialog')).toContainText('Reference, RMS');
  await page.keyboard.press('Escape');

  writeFileSync(join(folder, 'bug.md'), 'mine');
  await press('Export');
  await look('result-export');
  await saveAs('Markdown', join(folder, 'bug.md'));
  await expectPage(page.getByRole('dialog', { name: 'Replace the file?' })).toBeVisible();
  expect(readFileSync(join(folder, 'bug.md'), 'utf8')).toBe('mine');
  await press('Replace');
  await expectPage(page.getByText(/^Wrote .*bug\.md/)).toBeVisible();
  expect(readFileSync(join(folder, 'bug.md'), 'utf8')).toMatch(/^# Diverged.*gqa-mapping/s);

  await show({ candidate: saved(await faultyTrace('llama', { rope: { theta: 99 } })), reference: tracePath('llama') });
  await showHeads(/^q_post_rope in layer 0/);
  await page.getByLabel('Head size').selectOption('64');
  await expectPage(page.getByRole('dialog')).toContainText('Reference, RMS');
  await expectPage(page.getByRole('dialog')).not.toContainText('Replayed');
  await look('result-two-traces');
  await page.keyboard.press('Escape');

  const penalized = await faultyTrace('llama', {}, { sampling: { ...GREEDY, repetitionPenalty: 5 } });
  await show({ candidate: saved(claiming(penalized, { sampling: GREEDY })) });
  await press(/^sampling: first divergence/);
  await expectPage(page.locator(':focus')).toContainText('repetition-penalty');
  await expectPage(page.getByRole('dialog')).toHaveCount(0);

  await page.goto(`${host.url}#/history?run=${shownRuns[0]}&against=${shownRuns[2]}`);
  await expectPage(page.getByRole('row', { name: 'causes.0.id gqa-mapping repetition-penalty' })).toBeVisible();
  await expectPage(page.getByRole('main')).not.toContainText('coverage.');
  await saveScreenshots(page, 'result-comparison');
  await page.getByLabel('differences in the results').check();
  await expectPage(page.getByRole('main')).toContainText('coverage.');

  const { runId } = await recordCheck({ path: 'demo' });
  await page.goto(`${host.url}#/library?run=${runId}`);
  await expectPage(page.getByRole('main')).toContainText('No damage was found');
  await expectPage(page.getByRole('main')).not.toContainText('conversion report');
  await look('result-check');
  await page.goto(`${host.url}#/history?run=${runId}`);
  await press('Export');
  await saveAs('PDF', join(folder, 'check'));
  await expectPage(page.getByText(/^Wrote .*check\.pdf/)).toBeVisible();
  expect(readFileSync(join(folder, 'check.pdf'), 'latin1')).toMatch(/^%PDF/);
  await saveScreenshots(page, 'result-history');
  expect(consoleProblems).toEqual([]);
});
