import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { converted, flipBit } from '../support/artifacts.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';

const SOURCE = modelPath('gpt2');

/** Drops files that have no path, as a browser does, on a part of the window that is no drop zone. */
async function dropOnWindow(page: Page, paths: string[]) {
  const files = paths.map((path) => ({ name: basename(path), base64: readFileSync(path).toString('base64') }));
  const dataTransfer = await page.evaluateHandle((dropped) => {
    const transfer = new DataTransfer();
    for (const { name, base64 } of dropped) {
      transfer.items.add(new File([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))], name));
    }
    return transfer;
  }, files);
  await page.getByRole('heading', { level: 1 }).dispatchEvent('drop', { dataTransfer });
}

const panel = (page: Page, name: string) => page.getByRole('main').getByRole('region', { name, exact: true });
const tile = (page: Page, name: string) => panel(page, 'Shards').getByRole('listitem').filter({ hasText: name });

test('dropped shards are verified, and the damaged one is named', async () => {
  const folder = await converted(SOURCE, 'rdrr', 'Q4_K');
  const inFolder = (name: string) => join(folder, name);
  flipBit(inFolder('shard_00002.bin'), 1234);
  const { page, consoleProblems } = await openWorkbench();

  await dropOnWindow(page, readdirSync(folder).map(inFolder));
  await expectPage(page.getByRole('status').filter({ hasText: /Damaged.*Found \d+ error/s })).toBeVisible();
  await expectPage(panel(page, 'Findings')).toContainText('shard_00002.bin does not match the hash in manifest.json');
  await expectPage(tile(page, 'shard_00002.bin')).toContainText('damaged');
  await expectPage(tile(page, 'shard_00001.bin')).toContainText('hash verified');
  await saveScreenshots(page, 'library-damaged');
  expect(await accessibilityProblems(page)).toEqual([]);

  await page.getByLabel('Search tensors').fill('hash-mismatch');
  await expectPage(panel(page, 'Tensors').getByRole('row')).toHaveCount(2);

  // Without their manifest, shards are held against the one that is now in the library.
  flipBit(inFolder('shard_00002.bin'), 1234);
  flipBit(inFolder('shard_00003.bin'), 99);
  await dropOnWindow(page, ['shard_00002.bin', 'shard_00003.bin'].map(inFolder));
  await expectPage(tile(page, 'shard_00003.bin')).toContainText('damaged');
  await expectPage(tile(page, 'shard_00002.bin')).toContainText('hash verified');
  await expectPage(panel(page, 'Shards').getByRole('listitem')).toHaveCount(2);

  await page.getByRole('button', { name: 'Remove from the library' }).click();
  await saveScreenshots(page, 'library-remove');
  await page.getByRole('button', { name: 'Remove', exact: true }).click();
  await expectPage(panel(page, 'Models').getByRole('row')).toHaveCount(2);
  await saveScreenshots(page, 'library-list');

  await panel(page, 'Models').getByRole('link').click();
  await page.getByRole('button', { name: 'Open an investigation' }).click();
  await expectPage(panel(page, 'What is known')).toContainText('shard_00002.bin');
  expect(consoleProblems).toEqual([]);
}, 300_000);

test('a model is converted from the library, over an interrupted attempt', async () => {
  const out = join(temporaryFolder(), 'tiny-q4k');
  mkdirSync(out);
  writeFileSync(join(out, 'shard_00007.bin'), 'left over');
  const { page, consoleProblems } = await openWorkbench({ route: `library?${new URLSearchParams({ path: SOURCE })}` });
  await expectPage(page.getByText('Intact', { exact: true })).toBeVisible();

  await page.getByRole('main').getByRole('button', { name: 'Convert' }).click();
  await page.getByLabel('Format').selectOption('rdrr');
  await page.getByLabel('Type', { exact: true }).selectOption('Q4_K');
  await expectPage(page.getByLabel('Output', { exact: true })).toHaveAttribute('placeholder', /[\\/]gpt2-Q4_K$/);
  await saveScreenshots(page, 'convert');
  await page.getByLabel('Output', { exact: true }).fill(out);
  await page.keyboard.press('Enter');
  await expectPage(page.getByRole('alert')).toContainText('interrupted conversion');
  await saveScreenshots(page, 'convert-interrupted');
  await page.getByRole('button', { name: 'Overwrite' }).click();
  await expectPage(page.getByText('Complete', { exact: true })).toBeVisible();
  expect(existsSync(join(out, 'shard_00007.bin'))).toBe(false);
  await saveScreenshots(page, 'convert-complete');
  expect(await accessibilityProblems(page)).toEqual([]);

  await page.getByRole('button', { name: 'Open in the library' }).click();
  await expectPage(page.getByText('Intact against gpt2')).toBeVisible();
  await page.getByRole('button', { name: 'Error / tolerance' }).click();
  await expectPage(panel(page, 'Tensors').getByRole('row').nth(1)).toContainText(/Q4_K.*7\.\d% \/ 11%/);
  await saveScreenshots(page, 'library-against');
  await page.getByRole('button', { name: 'Compare with source' }).click();
  await saveScreenshots(page, 'library-compare');
  expect(consoleProblems).toEqual([]);
}, 300_000);
