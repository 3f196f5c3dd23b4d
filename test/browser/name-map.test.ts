import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import { npyFolder } from '../support/arrays.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { faultyTrace, loadTrace } from '../support/diagnosis.ts';
import { arraysOf, noise, RESIDUAL_STREAM, stepsUnder } from '../support/dumps.ts';
import { modelPath } from '../support/fixtures.ts';

vi.setConfig({ testTimeout: 400_000 });

const verdictOf = (page: Page) => page.getByRole('region', { name: 'Verdict' });
const press = (page: Page, name: string) => page.getByRole('button', { name, exact: true }).click();
const routeOf = (candidate: string, reference: string) => `diagnosis?${new URLSearchParams({ candidate, reference })}`;
const briefly = { prompt: 'Ada has a red owl. Ben has', decodeSteps: 0 };

test('wrong tensors under names of their own are placed, in the editor as in the diagnosis', async () => {
  const everyLayer = await faultyTrace('llama', { attention: { kvMapping: 'remainder' } }, briefly);
  const dump = npyFolder(arraysOf(everyLayer, stepsUnder(everyLayer, RESIDUAL_STREAM)));
  const { page, host, consoleProblems } = await openWorkbench({ route: routeOf(dump, 'demo') });
  await page.getByText('Control, traces and engine').click();
  await press(page, 'Map them to boundaries');
  for (const layer of [0, 1, 2]) {
    await expectPage(page.getByLabel(`Boundary of b${layer}_res`)).toHaveValue(`layers.${layer}.layer_output`);
  }
  await saveScreenshots(page, 'name-map-inferred');
  await press(page, 'Use this map');
  await expectPage(verdictOf(page)).toContainText(/Diverged.*gqa-mapping/s);

  const lastOnly = await faultyTrace('gemma3', { finalNorm: { weightOffset: 0 } }, briefly);
  const withFin = npyFolder(arraysOf(lastOnly, stepsUnder(lastOnly, { ...RESIDUAL_STREAM, final_norm: 'fin' })));
  await page.goto(`${host.url}#/${routeOf(withFin, modelPath('gemma3'))}`);
  await press(page, 'Diagnose');
  await expectPage(verdictOf(page)).toContainText(/Diverged.*norm-offset/s);
  expect(consoleProblems).toEqual([]);
});

test('a tensor that is not placed forbids a match until it is left out, and a typed map is never lost', async () => {
  const trace = await loadTrace('llama');
  const dump = npyFolder({
    ...arraysOf(trace, stepsUnder(trace, RESIDUAL_STREAM)),
    odd: noise(trace.tokens!.length, 7),
  });
  const { page, host, consoleProblems } = await openWorkbench({ route: routeOf(dump, 'demo') });
  await page.getByText('Control, traces and engine').click();
  await press(page, 'Map them to boundaries');
  await expectPage(page.getByRole('dialog')).toContainText('1 tensor not placed');
  await saveScreenshots(page, 'name-map-unplaced');
  expect(await accessibilityProblems(page)).toEqual([]);
  await press(page, 'Use this map');
  await expectPage(verdictOf(page)).toContainText(/Inconclusive.*odd/s);

  // From the note, with a pasted map, a pattern in a row, and a conflict that shows at once.
  await press(page, 'Map the names');
  await page.getByLabel('Boundary of b2_res').fill('layers.{N}.ffn_output');
  await expectPage(page.getByLabel('Boundary of b0_res')).toHaveValue('layers.0.ffn_output');
  await page.getByLabel('Boundary of odd').fill('layers.1.ffn_output');
  await expectPage(page.getByRole('dialog').getByRole('alert')).toContainText('odd, b1_res');
  await expectPage(page.getByRole('button', { name: 'Use this map' })).toBeDisabled();
  await page.getByLabel('Boundary of odd').fill('final_norm');
  await expectPage(page.getByRole('row', { name: /^odd/ })).toContainText('It is 7 wide, and final_norm is 256 wide');
  await expectPage(page.getByRole('dialog').getByRole('alert')).toContainText('Change or clear odd');
  await page.getByText('Paste or write a map').click();
  await saveScreenshots(page, 'name-map-conflict');
  await page.getByLabel('Name map, as JSON').fill('{"b{N}_res": "layers.{N}.layer_output", "odd": null}');
  await expectPage(page.getByLabel('Boundary of odd')).toHaveAttribute('placeholder', 'left out');
  await expectPage(page.getByLabel('Boundary of b2_res')).toHaveValue('layers.2.layer_output');
  await press(page, 'Use this map');
  await expectPage(verdictOf(page)).toContainText('Match');

  await page.goto(`${host.url}#/${routeOf(dump, 'demo')}`);
  await page.getByText('Control, traces and engine').click();
  await press(page, 'Map them to boundaries');
  await page.getByLabel('Boundary of b1_res').fill('layers.1.half typed');
  await page.keyboard.press('Escape');
  await expectPage(page.getByRole('dialog')).toBeHidden();
  await press(page, 'Map them to boundaries');
  await expectPage(page.getByLabel('Boundary of b1_res')).toHaveValue('layers.1.half typed');
  await press(page, 'Use layers.1.layer_output');
  await press(page, 'Leave out odd');
  await press(page, 'Use this map');
  await expectPage(verdictOf(page)).toContainText('Match');

  await page.getByRole('tab', { name: 'Inputs' }).click();
  await press(page, 'Browse for candidate');
  await page.getByRole('dialog').getByRole('button', { name: 'Cancel' }).click();
  await press(page, 'Edit the name map');
  await expectPage(page.getByLabel('Boundary of odd')).toHaveAttribute('placeholder', 'left out');
  expect(consoleProblems).toEqual([]);
});
