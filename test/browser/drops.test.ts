import { cpSync, readdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { converted, flipBit } from '../support/artifacts.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { dropOn } from '../support/drop.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { splitGguf } from '../support/gguf.ts';
import { copyOf } from '../support/variants.ts';

const RDRR = fixture('rdrr', 'gemma3-q4k');

const main = (page: Page) => page.getByRole('main');
const heading = (page: Page) => page.getByRole('heading', { level: 1 });
const verdict = (page: Page) => main(page).getByRole('status').first();
const press = (page: Page, name: string | RegExp) => main(page).getByRole('button', { name, exact: true }).click();
const role = (page: Page, name: string | RegExp) =>
  page.getByLabel(typeof name === 'string' ? `Role of ${name}` : name, { exact: true });
const filesOf = (folder: string) => readdirSync(folder).map((name) => join(folder, name));
const openLibrary = (page: Page) => page.getByRole('link', { name: 'Library', exact: true }).click();
const rows = (page: Page) => main(page).getByRole('region', { name: 'Models' }).locator('tbody tr');

function textFile(name: string, text: string) {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, text);
  return path;
}

test('a log, its GGUF and their source each get a role, which can be changed', async () => {
  const gguf = await converted(modelPath('llama'), 'gguf', 'F16');
  const dropped = [modelPath('llama'), textFile('notes.txt', 'a\n'), gguf, fixture('logs', 'llama-f16.log')];
  const { page, consoleProblems } = await openWorkbench();
  await dropOn(page.getByRole('button', { name: /^Drop a model/ }), dropped);

  await expectPage(role(page, 'llama-f16.log')).toHaveValue('candidate');
  await expectPage(role(page, 'model.gguf')).toHaveValue('model');
  await expectPage(role(page, 'demo')).toHaveValue('reference');
  await expectPage(role(page, 'notes.txt')).toHaveValue('unused');
  await saveScreenshots(page, 'drop-roles');
  expect(await accessibilityProblems(page)).toEqual([]);

  await role(page, 'model.gguf').selectOption('Reference');
  await expectPage(role(page, 'demo')).toHaveValue('model');
  await role(page, 'demo').selectOption('Reference');
  await press(page, 'Diagnose');
  await page.getByRole('region', { name: 'Verdict' }).waitFor();
  await page.getByRole('tab', { name: 'Inputs' }).click();
  const field = (name: string) => page.getByRole('combobox', { name, exact: true });
  await expectPage(field('Candidate')).toHaveValue(/llama-f16\.log$/);
  await expectPage(field('Reference')).toHaveValue(/demo$/);
  await expectPage(field('Weights that it loaded')).toHaveValue(/model\.gguf$/);
  expect(consoleProblems).toEqual([]);
}, 300_000);

test("a field takes a model's loose files as one model, and asks where there is more", async () => {
  const gguf = await converted(modelPath('qwen2'), 'gguf', 'F16');
  const { page, consoleProblems } = await openWorkbench({ route: `library?${new URLSearchParams({ path: gguf })}` });
  await press(page, 'Compare with source');
  const source = page.getByRole('combobox', { name: 'Source' });

  await dropOn(source, [gguf, ...filesOf(modelPath('qwen2')), textFile('notes.txt', 'a\n')]);
  const choice = page.getByRole('dialog', { name: /^Choose one/ });
  await expectPage(choice).toContainText(/notes\.txt.*Cannot be used here/s);
  await expectPage(choice).toBeInViewport({ ratio: 1 });
  await saveScreenshots(page, 'drop-choice');
  await choice.getByRole('button', { name: 'Use this: model.gguf' }).click();
  await expectPage(source).toHaveValue(/model\.gguf$/);

  await dropOn(source, filesOf(modelPath('qwen2')));
  await expectPage(source).toHaveValue(/qwen2-\w+$/);
  await page.getByRole('button', { name: 'Check', exact: true }).click();
  await expectPage(verdict(page)).toContainText('Intact against qwen2');

  await page.getByRole('link', { name: 'Library', exact: true }).click();
  await press(page, 'Convert');
  await dropOn(page.getByLabel('Output', { exact: true }), [temporaryFolder()]);
  await expectPage(page.getByRole('alert')).toContainText('Type its path, or browse');
  expect(consoleProblems).toEqual([]);
}, 300_000);

test('loose shards are judged on what was given, and meet a manifest only on evidence', async () => {
  const other = await converted(modelPath('gpt2'), 'rdrr', 'Q4_K');
  const { page, consoleProblems } = await openWorkbench();

  await dropOn(heading(page), [copyOf(join(RDRR, 'shard_00002.bin'), 'shard_00002 (1).bin')]);
  await expectPage(verdict(page)).toContainText(/Inconclusive.*cannot tell without manifest\.json/s);
  await dropOn(heading(page), [join(RDRR, 'manifest.json')]);
  await expectPage(verdict(page)).toContainText('Intact: 1 of 8 shards');
  await expectPage(heading(page)).toHaveText('shard_00002-1');

  // The manifest that is now in the library lists a shard of this name too.
  const half = copyOf(join(other, 'shard_00001.bin'), 'shard_00001.bin');
  truncateSync(half, 100_000);
  await dropOn(heading(page), [half]);
  await expectPage(verdict(page)).toContainText('Inconclusive');
  await expectPage(main(page)).toContainText("either another model's, or damaged");
  await dropOn(heading(page), [join(other, 'manifest.json')]);
  await expectPage(verdict(page)).toContainText('Waiting for its shards');
  await saveScreenshots(page, 'drop-bare-list');
  await press(page, /check shard_00001$/);
  await expectPage(verdict(page)).toContainText(/Damaged.*1 error.*shard_00001\.bin/s);

  const [first, , third] = filesOf(modelPath('qwen2')).filter((path) => path.endsWith('.safetensors'));
  await dropOn(heading(page), [first, third, textFile('README.md', '# A model')]);
  await expectPage(role(page, 'README.md')).toHaveValue('unused');
  await press(page, 'Check the files');
  await expectPage(verdict(page)).toContainText(/2 of 3 shards.*model-00002-of-00003\.safetensors was not given/s);

  const [, part] = await splitGguf(fixture('gguf', 'llama-q4_k_m.gguf'), 3);
  await dropOn(heading(page), [part]);
  await expectPage(verdict(page)).toContainText('Intact: 1 of 3 shards');

  await dropOn(heading(page), [textFile('two.txt', 'a\n')]);
  await expectPage(page.getByText(/^two\.txt was not added/)).toBeVisible();
  await openLibrary(page);
  await expectPage(rows(page)).toHaveText([
    /intact: 1 of 3 shards/,
    /intact: 2 of 3 shards/,
    /damaged/,
    /intact: 1 of 8 shards/,
  ]);
  expect(consoleProblems).toEqual([]);
}, 300_000);

test('a verdict has a date, and is withdrawn when its files change', async () => {
  const source = copyOf(modelPath('gpt2'), 'source');
  const gguf = await converted(source, 'gguf', 'F16');
  const { page, consoleProblems } = await openWorkbench({ route: `library?${new URLSearchParams({ path: gguf })}` });
  await press(page, 'Compare with source');
  await page.getByRole('combobox', { name: 'Source' }).fill(source);
  await page.getByRole('button', { name: 'Check', exact: true }).click();
  await expectPage(verdict(page)).toContainText('Intact against source');
  await expectPage(main(page).getByText(/^Checked .*\d{4}/)).toBeVisible();

  await page.getByRole('navigation').getByRole('link', { name: 'Home', exact: true }).click();
  const sideBarRow = (section: string) => page.getByRole('region', { name: section }).getByRole('link').first();
  await expectPage(sideBarRow('Models')).toHaveAccessibleName(/intact/);
  truncateSync(gguf, 200_000);
  rmSync(source, { recursive: true });
  await expectPage(sideBarRow('Models')).toHaveAccessibleName(/out of date/);
  await expectPage(sideBarRow('Runs')).toHaveAccessibleName(/its files have changed/);
  await sideBarRow('Models').click();
  await expectPage(verdict(page)).toContainText(/Out of date.*model\.gguf has changed; .*source is gone/s);
  await saveScreenshots(page, 'library-out-of-date');
  await press(page, 'Check again');
  await expectPage(verdict(page)).toContainText('Damaged');
  await expectPage(main(page)).toContainText('Checked alone');

  rmSync(gguf);
  await press(page, 'Check again');
  await expectPage(page.getByRole('alert')).toContainText('There is no file');
  await expectPage(verdict(page)).toContainText(/Out of date.*model\.gguf is gone/s);
  await expectPage(main(page)).not.toContainText('Complete');
  await openLibrary(page);
  await expectPage(rows(page)).toHaveText([/out of date/]);
  expect(consoleProblems).toEqual([]);
}, 300_000);

test('checking a dropped folder again reads it as it is now, and copies do not pile up', async () => {
  const folder = copyOf(RDRR, 'mine');
  const shard = join(folder, 'shard_00003.bin');
  flipBit(shard, 7);
  const { page, home, consoleProblems } = await openWorkbench();
  const drops = () => readdirSync(join(home, 'uploads'));

  await dropOn(heading(page), [folder]);
  await expectPage(verdict(page)).toContainText('Damaged');
  cpSync(join(RDRR, 'shard_00003.bin'), shard);
  await press(page, 'Check again');
  await expectPage(verdict(page)).toContainText('Intact');

  // After a reload, the browser has forgotten the original.
  flipBit(shard, 8);
  await page.reload();
  await press(page, 'Check again');
  await saveScreenshots(page, 'library-drop-again');
  await dropOn(page.getByRole('button', { name: /^Drop its files here/ }), [folder]);
  await expectPage(verdict(page)).toContainText('Damaged');
  await expectPage(heading(page)).toHaveText('mine');
  const [kept] = drops();

  await openLibrary(page);
  await dropOn(heading(page), [folder]);
  await expectPage(heading(page)).toHaveText('mine');
  expect(drops()).toEqual([kept]);

  await dropOn(heading(page), [fixture('logs', 'llama-f16.log')]);
  await expectPage(role(page, 'llama-f16.log')).toHaveValue('candidate');
  await openLibrary(page);
  const copies = main(page).getByRole('region', { name: 'Copies of dropped files' });
  await expectPage(copies).toContainText('in 2 drops');
  await saveScreenshots(page, 'library-copies');
  await press(page, /^Free /);
  await page.getByRole('button', { name: 'Delete', exact: true }).click();
  await expectPage(copies).toContainText('in 1 drop');
  expect(drops()).toEqual([kept]);
  await expectPage(rows(page)).toHaveCount(1);
  expect(consoleProblems).toEqual([]);
}, 300_000);
