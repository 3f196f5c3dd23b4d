import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import { runHarness } from '../../src/main/harness/run-harness.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { fixture, modelPath } from '../support/fixtures.ts';

vi.setConfig({ testTimeout: 400_000 });

const field = (page: Page, name: string) => page.getByRole('combobox', { name, exact: true });
const press = (page: Page, name: string) => page.getByRole('main').getByRole('button', { name, exact: true }).click();
const goTo = (page: Page, name: string) =>
  page.getByRole('navigation').getByRole('link', { name, exact: true }).click();

test("the Diagnose form outlives Back, a reload and a demo, and the demo's patch stays with the demo", async () => {
  const { page, consoleProblems } = await openWorkbench({ route: 'diagnosis' });
  await page.addInitScript(() => (GPU.prototype.requestAdapter = async () => null));
  const verdict = page.getByRole('region', { name: 'Verdict' });
  const prompt = page.getByRole('textbox', { name: 'Prompt' });
  await field(page, 'Candidate').fill('demo');
  await field(page, 'Reference').fill('demo');
  await prompt.fill('Ada has an owl');
  await page.reload();

  await goTo(page, 'Home');
  await page.getByRole('button', { name: 'Try the demo' }).click();
  await expectPage(verdict).toContainText('Diverged');
  await page.getByRole('tab', { name: 'Inputs' }).click();
  await expectPage(page.getByText('A runtime patch changes how this candidate runs')).toBeVisible();
  await field(page, 'Candidate').fill(fixture('gguf', 'llama-q4_k_m.gguf'));
  await field(page, 'Reference').fill(modelPath('llama'));
  await expectPage(page.getByText('The runtime patch was for demo, so it is left out')).toBeVisible();
  await expectPage(page.getByText('This result is from before your last change')).toBeVisible();
  await saveScreenshots(page, 'diagnosis-patch-left-out');
  expect(await accessibilityProblems(page)).toEqual([]);
  await press(page, 'Run again');
  await expectPage(verdict).toContainText('Match');
  await expectPage(page.getByText('This result is from before')).toBeHidden();
  await page.goBack();
  await expectPage(verdict).toContainText('Diverged');
  await expectPage(field(page, 'Candidate')).toHaveValue('demo');

  await goTo(page, 'Diagnose');
  await expectPage(prompt).toHaveValue('Ada has an owl');
  await press(page, 'Diagnose');
  await expectPage(verdict).toContainText('Match');
  await page.goBack();
  await expectPage(page.getByRole('region', { name: 'What to compare' })).toBeVisible();
  await expectPage(prompt).toHaveValue('Ada has an owl');
  await goTo(page, 'Diagnose');
  await expectPage(prompt).toHaveValue('');
  expect(consoleProblems).toEqual([]);
});

test("the harness's patch outlives a past run, and the lab's prompt a reload", async () => {
  const { page, consoleProblems } = await openWorkbench({ route: 'harness' });
  const request = { modelId: 'demo', inferenceInput: { prompt: 'Ada has', maxTokens: 1 } };
  const runtimeConfig = { model: { rope: { theta: 777 } } };
  await runHarness({ command: 'debug', config: { request, run: { surface: 'node' } }, runtimeConfig }, null, {});
  const patch = page.locator('.monaco-editor .view-lines').last();
  await page.getByRole('textbox', { name: 'Runtime patch', exact: true }).focus();
  await page.keyboard.insertText('// mine\n');

  await page.getByRole('link', { name: /debug demo/ }).click();
  await expectPage(patch).toContainText('777');
  await expectPage(page.getByRole('group', { name: 'Result' })).toContainText(/Result of .*Generated 1 token/s);
  await saveScreenshots(page, 'harness-past-run');
  const address = page.url();
  await press(page, 'Run debug');
  await page.waitForURL((url) => url.href !== address);
  await expectPage(patch).toContainText('777');
  await press(page, 'Back to my own request');
  await expectPage(patch).toContainText('mine');
  await expectPage(patch).not.toContainText('777');

  await goTo(page, 'Kernel lab');
  await page.getByLabel('Prompt').fill('Kai has a red fox');
  await page.reload();
  await expectPage(page.getByLabel('Prompt')).toHaveValue('Kai has a red fox');
  expect(consoleProblems).toEqual([]);
});
