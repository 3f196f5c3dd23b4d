import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';

/** Types over the end of a line of the kernel, from its last character back. */
async function retype(page: Page, line: string, removed: string, typed: string) {
  await page.locator('.view-line', { hasText: line }).click();
  await page.keyboard.press('End');
  for (let count = 0; count < removed.length; count++) await page.keyboard.press('Shift+ArrowLeft');
  await page.keyboard.insertText(typed);
}

test('a kernel is edited and broken, and the diagnosis names its boundary', { timeout: 300_000 }, async () => {
  const { page, consoleProblems } = await openWorkbench({ route: 'kernel-lab' });
  const compiler = page.getByRole('status', { name: 'Compiler' });
  await page.getByLabel('Operation').selectOption('rope');
  await page.getByLabel('Layer', { exact: true }).fill('1');
  await expectPage(compiler).toHaveText('Compiles');
  await saveScreenshots(page, 'kernel-lab-empty');
  await page.getByRole('button', { name: 'Test and time' }).click();
  await expectPage(page.getByText('It agrees with the CPU')).toBeVisible();
  await expectPage(page.getByRole('region', { name: 'Time' })).toContainText(/k_post_rope.*\d–\d/s);

  await retype(page, 'index + distance', 'turn.y;', 'sine;');
  await expectPage(compiler).toContainText(/18:\d+ unresolved value 'sine'/);
  await expectPage(page.locator('.squiggly-error')).toBeVisible();
  await expectPage(page.getByText('This result is from before your last change')).toBeVisible();
  await saveScreenshots(page, 'kernel-lab-error');

  await retype(page, 'index + distance', 'sine;', 'turn.x;');
  await expectPage(compiler).toHaveText('Compiles');
  await page.keyboard.press('ControlOrMeta+Enter');
  await expectPage(page.getByText('It differs from the CPU at layers.1.q_post_rope')).toBeVisible();
  await saveScreenshots(page, 'kernel-lab-differs');
  expect(await accessibilityProblems(page)).toEqual([]);

  await page.reload();
  await expectPage(page.locator('.view-line', { hasText: 'index + distance' })).toContainText(/turn\.x;$/);
  await page.getByRole('tab', { name: 'Bindings and helpers' }).click();
  await expectPage(page.locator('.view-line', { hasText: 'struct Params' })).toBeVisible();
  await page.getByRole('tab', { name: 'Changes' }).click();
  await page.getByRole('button', { name: 'Run the checks' }).click();
  await expectPage(page.getByText(/It fails \d of \d checks/)).toBeVisible();
  await saveScreenshots(page, 'kernel-lab-checks');

  await page.getByLabel('Layer', { exact: true }).fill('2');
  await page.getByLabel('in this layer only').check();
  await page.getByRole('button', { name: 'Diagnose with it' }).click();
  await expectPage(page.getByRole('button', { name: 'q_post_rope in layer 2: first divergence' })).toBeVisible();
  await saveScreenshots(page, 'kernel-lab-diagnosis');
  expect(consoleProblems).toEqual([]);
});
