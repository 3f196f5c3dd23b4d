import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expectPage } from '../support/browser.ts';

export const LONG_TEST_MS = 600_000;

export const press = (page: Page, name: string | RegExp) =>
  page.getByRole('main').getByRole('button', { name, exact: true }).click();
export const panel = (page: Page, name: string) => page.getByRole('region', { name, exact: true });
export const goTo = (page: Page, place: string) =>
  page.getByRole('navigation', { name: 'Phases and tools' }).getByRole('button', { name: place }).click();

/** With the report's dialog open. */
export async function chooseExport(page: Page, format: string, path: string) {
  await page.getByRole('tab', { name: format }).click();
  await page.getByRole('dialog', { name: 'Report', exact: true }).getByRole('button', { name: 'Export' }).click();
  await chooseFile(page, path);
}

export async function chooseFile(page: Page, path: string) {
  const picker = page.getByRole('dialog', { name: 'Export the report' });
  await expectPage(picker.getByLabel('Folder', { exact: true })).not.toHaveValue('');
  await picker.getByLabel('Folder', { exact: true }).fill(join(path, '..'));
  await picker.getByLabel('Folder', { exact: true }).press('Enter');
  await picker.getByLabel('Name').fill(path.slice(join(path, '..').length + 1));
  await expectPage(picker.getByText('package.json')).toBeHidden();
  await picker.getByRole('button', { name: 'Save' }).click();
}
