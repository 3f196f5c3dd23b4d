import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import { leaveOwnFolder } from '../../src/main/files/typed-path.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { converted, editedModel } from '../support/artifacts.ts';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';
import { editJson } from '../support/variants.ts';

const SOURCE = modelPath('gpt2');
const button = (page: Page, name: string) => page.getByRole('main').getByRole('button', { name, exact: true });

async function convert(page: Page, source: string, to: string, out: string) {
  await page.getByLabel('Source', { exact: true }).fill(source);
  await page.getByLabel('Format').selectOption(to);
  await page.getByLabel('Output', { exact: true }).fill(out);
  await button(page, 'Convert').click();
}

async function openConverter() {
  const workbench = await openWorkbench({ route: 'library' });
  await button(workbench.page, 'Convert').click();
  return workbench;
}

/** GPT-2 with a vocabulary so large that there is time to cancel its conversion. */
async function largeModel() {
  const rows = 120_000;
  const model = await editedModel('gpt2', (tensors) => {
    const { data } = tensors.get('transformer.wte.weight')!;
    const repeated = new Float32Array(rows * 256);
    for (let at = 0; at < repeated.length; at += data.length) repeated.set(data.subarray(0, repeated.length - at), at);
    tensors.set('transformer.wte.weight', { shape: [rows, 256], data: repeated });
  });
  editJson(join(model, 'config.json'), (config) => (config.vocab_size = rows));
  return model;
}

test('Overwrite is for the path that was refused, and a cancel leaves its model whole', async () => {
  const [source, out] = [await largeModel(), await converted(SOURCE, 'rdrr', 'F16')];
  const before = [readdirSync(out), readFileSync(join(out, 'manifest.json'), 'utf8')];
  const { page, consoleProblems } = await openConverter();
  await convert(page, source, 'rdrr', out);
  await expectPage(page.getByRole('alert')).toContainText('already holds a model');
  await expectPage(page.getByRole('alert')).not.toContainText('--overwrite');
  await saveScreenshots(page, 'convert-exists');

  await page.getByLabel('Output', { exact: true }).fill(`${out}-2`);
  await expectPage(button(page, 'Overwrite')).toHaveCount(0);
  await page.getByLabel('Output', { exact: true }).fill(out);

  // Pressed from within the page, the moment that writing begins.
  await page.getByRole('main').evaluate((main) => {
    new MutationObserver((_, observer) => {
      if (!main.textContent.includes('Writing ')) return;
      observer.disconnect();
      [...main.querySelectorAll('button')].find(({ textContent }) => textContent.includes('Cancel'))!.click();
    }).observe(main, { subtree: true, childList: true, characterData: true });
  });
  await button(page, 'Overwrite').click();
  await expectPage(page.getByText('Nothing at the output was replaced.')).toBeVisible();
  expect([readdirSync(out), readFileSync(join(out, 'manifest.json'), 'utf8')]).toEqual(before);
  expect(await runCheck({ path: out })).toMatchObject({ verdict: 'intact', conversion: { complete: true } });
  expect(consoleProblems).toEqual([]);
}, 300_000);

test('shards that no journal lists cannot be cleaned up, and ~ or a bare name is in the home folder', async () => {
  const shards = await converted(SOURCE, 'rdrr', 'F16');
  for (const name of ['manifest.json', 'conversion-report.json']) rmSync(join(shards, name));
  const { page, consoleProblems } = await openConverter();
  await convert(page, SOURCE, 'rdrr', shards);
  await expectPage(page.getByRole('alert')).toContainText('no manifest');
  await expectPage(button(page, 'Clean up')).toHaveCount(0);

  const home = temporaryFolder();
  for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
  leaveOwnFolder();
  for (const [typed, path] of [
    ['~/models/x.gguf', join(home, 'models', 'x.gguf')],
    ['bare.gguf', join(home, 'bare.gguf')],
  ]) {
    await convert(page, SOURCE, 'gguf', typed);
    await expectPage(page.getByRole('main')).toContainText(path);
    await expectPage(page.getByText('Complete', { exact: true })).toBeVisible();
    expect(existsSync(path)).toBe(true);
  }
  expect(consoleProblems).toEqual([]);
}, 300_000);
