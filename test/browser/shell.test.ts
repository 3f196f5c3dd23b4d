import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { modelPath } from '../support/fixtures.ts';

test('the shell works from the keyboard and remembers its layout', async () => {
  const { page, consoleProblems } = await openWorkbench();
  await expectPage(page.getByRole('contentinfo')).toContainText('WebGPU: ');
  await saveScreenshots(page, 'home');
  expect(await accessibilityProblems(page)).toEqual([]);

  const divider = page.getByRole('separator', { name: 'Resize: Side bar' });
  await expectPage(page.getByRole('region').filter({ has: divider })).toHaveCount(1);
  await divider.press('ArrowRight');
  await page.keyboard.press('ControlOrMeta+K');
  await page.getByRole('combobox', { name: 'Command' }).waitFor();
  await saveScreenshots(page, 'palette');
  expect(await accessibilityProblems(page)).toEqual([]);
  await page.keyboard.type('dark theme');
  await page.keyboard.press('Enter');
  await expectPage(divider).toBeFocused();

  await page.reload();
  await expectPage(page.locator('html')).toHaveAttribute('data-theme', 'dark');
  const sideBarWidth = async () => (await page.getByRole('complementary').boundingBox())?.width;
  expect(Math.abs((await sideBarWidth())! - 274)).toBeLessThan(2);
  await page.setViewportSize({ width: 900, height: 600 });
  await expect.poll(async () => Math.abs((await sideBarWidth())! - 274)).toBeLessThan(2);
  expect(consoleProblems).toEqual([]);
});

test('the file browser is walked from the keyboard, and takes a pasted path without Enter', async () => {
  const { page, consoleProblems } = await openWorkbench();
  const browse = page.getByRole('button', { name: /^Drop a model/ });
  const folder = page.getByRole('dialog').getByLabel('Folder', { exact: true });

  await browse.click();
  await expectPage(folder).not.toHaveValue('');
  await folder.fill(dirname(modelPath('gpt2')));
  await folder.press('Enter');
  await page.getByRole('button', { name: 'gpt2', exact: true }).press('Enter');
  await expectPage(page.getByRole('group', { name: 'In this folder' })).toBeFocused();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await expectPage(page.getByRole('button', { name: 'Choose file' })).toBeVisible();
  await saveScreenshots(page, 'file-browser');
  expect(await accessibilityProblems(page)).toEqual([]);
  await page.keyboard.press('Enter');
  await expectPage(page.getByRole('button', { name: 'Choose this folder' })).toBeVisible();

  await folder.fill(modelPath('qwen3'));
  await page.getByRole('button', { name: 'Choose', exact: true }).click();
  await expectPage(page.getByLabel('Your model', { exact: true })).toHaveValue(modelPath('qwen3'));
  await expectPage(page.getByLabel('Reference', { exact: true })).toBeFocused();
  expect(consoleProblems).toEqual([]);
});
