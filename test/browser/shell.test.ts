import { expect, test } from 'vitest';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';

test('the shell works from the keyboard and remembers its layout', async () => {
  const { page, consoleProblems } = await openWorkbench();
  await expectPage(page.getByRole('contentinfo')).toContainText('WebGPU: ');
  await saveScreenshots(page, 'home');
  expect(await accessibilityProblems(page)).toEqual([]);

  const divider = page.getByRole('separator', { name: 'Resize: Side bar' });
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
  await expectPage(divider).toHaveAttribute('aria-valuenow', '272');
  expect(consoleProblems).toEqual([]);
});
