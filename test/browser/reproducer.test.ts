import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { temporaryFolder } from '../support/fixtures.ts';

test('a reproducer is written from the verdict, and replaces nothing unasked', async () => {
  const { page, host } = await openWorkbench();
  const runtimeConfig = { model: { rope: { pairing: 'adjacent' } } };
  const request = { candidate: 'demo', reference: 'demo', prompt: 'Ada has a green owl', runtimeConfig };
  const { runId } = await runDiagnosis({ ...request, engine: 'cpu' });
  await page.goto(`${host.url}#/diagnosis?run=${runId}`);
  await page.getByRole('button', { name: 'Write a reproducer' }).click();

  const dialog = page.getByRole('dialog', { name: 'Write a reproducer' });
  const out = temporaryFolder();
  await dialog.getByLabel('Folder', { exact: true }).fill(out);
  await dialog.getByLabel('Add a cut-down model').check();
  await dialog.getByRole('button', { name: 'Write', exact: true }).click();
  await expectPage(dialog).toContainText(/layers\.0\.q_post_rope.*fails in the same way/s, { timeout: 60_000 });
  expect(readdirSync(out).sort()).toEqual(['README.md', 'check.py', 'model', 'reproducer.safetensors']);
  await saveScreenshots(page, 'diagnosis-reproducer');
  expect(await accessibilityProblems(page)).toEqual([]);

  await dialog.getByRole('button', { name: 'Write', exact: true }).click();
  await expectPage(dialog).toContainText('already exists');
});
