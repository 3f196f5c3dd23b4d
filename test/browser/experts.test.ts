import { expect, test } from 'vitest';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { familyPath } from '../support/families.ts';
import { fixture } from '../support/fixtures.ts';

test("the map has each layer's own boundaries, and a router's cell shows both sides' experts", async () => {
  const { page, host, consoleProblems } = await openWorkbench();
  const show = async (candidate: string, reference: string) => {
    const { runId } = await runDiagnosis({ candidate, reference });
    await page.goto(`${host.url}#/diagnosis?run=${runId}`);
  };
  const cell = (name: string) => page.getByRole('button', { name: new RegExp(`^${name}:`) });

  await show(`${familyPath('qwen3-5-moe')}.trace.safetensors`, familyPath('qwen3-5-moe'));
  await expectPage(cell('recurrence_output in layer 0')).toBeVisible();
  await expectPage(cell('q_post_rope in layer 1')).toBeVisible();
  await expectPage(cell('q_post_rope in layer 0')).toHaveCount(0);
  await cell('q_post_rope in layer 1').scrollIntoViewIfNeeded();
  await saveScreenshots(page, 'hybrid-map');

  await show(fixture('faults', 'selection-bias.trace.safetensors'), familyPath('deepseek-v3'));
  await expectPage(page.getByRole('region', { name: 'Cause: router-bias' })).toContainText('Confirmed by replay');
  await expectPage(page.getByRole('region', { name: 'Verdict' })).toContainText('at expert_weights in layer 1');
  await cell('expert_weights in layer 1').click();
  const inspector = page.getByRole('dialog', { name: 'layers.1.expert_weights' });
  await expectPage(inspector).toContainText(/Other experts for \d+ of 15 tokens/);
  await expectPage(inspector.getByRole('table', { name: 'Chosen experts' }).getByRole('row')).toHaveCount(16);
  await saveScreenshots(page, 'router-cell');
  expect(await accessibilityProblems(page)).toEqual([]);
  expect(consoleProblems).toEqual([]);
});
