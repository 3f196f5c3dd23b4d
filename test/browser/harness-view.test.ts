import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';

// Each test loads Monaco and runs axe in both themes, which takes minutes on a loaded machine.
vi.setConfig({ testTimeout: 400_000 });

/** Pastes, so that Monaco closes no brackets of its own. */
async function replaceText(page: Page, editor: string, text: string) {
  await page.getByRole('textbox', { name: editor, exact: true }).focus();
  await page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
  await page.keyboard.press('ControlOrMeta+A');
  await page.keyboard.press('ControlOrMeta+V');
}

async function openHarness() {
  const workbench = await openWorkbench({ route: 'harness' });
  await workbench.page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  return workbench;
}

test('the editors complete and check keys, and a patch becomes a profile and a command', async () => {
  const { page, consoleProblems } = await openHarness();
  await replaceText(page, 'Runtime patch', '{"inference": {"sampling": {"temprature": 0.5}}}');
  await expectPage(page.getByRole('alert').filter({ hasText: 'Unknown key' })).toContainText(
    'Did you mean "inference.sampling.temperature"?',
  );
  await expectPage(page.locator('.squiggly-error')).toHaveCount(1);
  await saveScreenshots(page, 'harness-error');

  await replaceText(page, 'Runtime patch', '{"inference": {"sampling": {');
  await page.keyboard.press('Control+Space');
  await expectPage(page.locator('.suggest-widget')).toContainText('greedyThreshold');
  await page.keyboard.press('Escape');

  const patch = { inference: { sampling: { seed: 7 } }, model: { rope: { theta: 123 } } };
  await replaceText(page, 'Runtime patch', JSON.stringify(patch, null, 2));
  await page.getByRole('tab', { name: 'Origins' }).click();
  const seed = page.getByRole('row', { name: /sampling.seed/ });
  await expectPage(seed).toContainText(/7\s*patch\s*0 from default/);
  await expectPage(page.getByRole('row', { name: /theta/ })).toContainText(/123\s*patch\s*\d+ from model/);
  await saveScreenshots(page, 'harness-origins');
  expect(await accessibilityProblems(page)).toEqual([]);
  await page.getByRole('tab', { name: 'Diff against the profile' }).click();
  await expectPage(page.locator('.line-insert').first()).toBeAttached();
  await saveScreenshots(page, 'harness-diff');
  expect(await accessibilityProblems(page)).toEqual([]);

  await page.getByRole('button', { name: 'Copy as command' }).click();
  await expectPage(page.getByText('Copied the command.')).toBeVisible();
  const line = await page.evaluate(() => navigator.clipboard.readText());
  expect(line).toMatch(/^faultline debug --config '\{"request":\{"modelId":"demo"/);
  expect(line).toContain(`--runtime-config '${JSON.stringify(patch)}'`);

  await page.getByRole('tab', { name: 'Origins' }).click();
  await page.getByRole('button', { name: 'Save as profile' }).click();
  await page.getByLabel('Name').fill('seeded');
  await saveScreenshots(page, 'harness-save');
  await page.keyboard.press('Enter');
  await expectPage(seed).toContainText('profiles/seeded');

  await replaceText(page, 'Runtime patch', '{"inference": {"sampling": {"seed": 8}}}');
  await page.getByRole('button', { name: 'Save as profile' }).click();
  await page.getByRole('button', { name: 'Update' }).click();
  await expectPage(seed).toContainText(/8\s*profiles\/seeded/);

  await page.setViewportSize({ width: 900, height: 600 });
  await page.getByRole('button', { name: 'Loop output' }).click();
  await expectPage(page.locator('.monaco-editor').nth(1)).toBeInViewport({ ratio: 0.9 });
  await saveScreenshots(page, 'harness-with-pane');
  expect(consoleProblems).toEqual([]);
});

test("runs go to the window's WebGPU or to Node, and open again from history", async () => {
  const { page, consoleProblems } = await openHarness();
  const request = { modelId: 'demo', runtimeProfile: 'diagnostics/debug-logits', inferenceInput: { maxTokens: 3 } };
  await replaceText(page, 'Request', JSON.stringify({ request, run: { surface: 'browser' } }, null, 2));
  await page.keyboard.press('ControlOrMeta+Enter');
  const result = page.getByRole('group', { name: 'Result' });
  await expectPage(result).toContainText('Generated 3 tokens on the browser surface');
  await expectPage(result.locator('mark')).toHaveText('green, and');
  await expectPage(result.getByRole('region', { name: 'Probes' })).toContainText('final_norm');
  await saveScreenshots(page, 'harness-debug');

  await page.getByLabel('Command', { exact: true }).selectOption('verify');
  await page.getByLabel('Run in', { exact: true }).selectOption('node');
  await page.getByRole('button', { name: 'Run verify' }).click();
  await expectPage(result).toContainText('5 checks passed on the node surface');
  await saveScreenshots(page, 'harness-verify');
  expect(await accessibilityProblems(page)).toEqual([]);

  await page.getByRole('link', { name: /debug demo/ }).click();
  await expectPage(result).toContainText('Generated 3 tokens on the browser surface');
  await expectPage(page.getByLabel('Command', { exact: true })).toHaveValue('debug');
  expect(consoleProblems).toEqual([]);
});
