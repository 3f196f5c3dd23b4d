import { appendFileSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { MATMUL_ROUNDINGS } from '../../src/core/trace/trace.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { faultyTrace, keepOnly, saved, valuesOf } from '../support/diagnosis.ts';
import { dropOn } from '../support/drop.ts';
import { modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';

vi.setConfig({ testTimeout: 400_000 });

test('a stored run is followed to its end, has a date, and never passes for a current one', async () => {
  const { page, host, consoleProblems } = await openWorkbench();
  const main = page.getByRole('main');
  const verdict = page.getByRole('region', { name: 'Verdict' });
  const show = (route: string) => page.goto(`${host.url}#/${route}`);
  const model = join(temporaryFolder(), 'owl');
  cpSync(modelPath('llama'), model, { recursive: true });
  const request = { candidate: tracePath('llama'), reference: model };
  const diagnosis = await runDiagnosis(request);
  const check = await recordCheck({ path: model });

  for (const [kind, view, result, word] of [
    ['diagnose', 'diagnosis', diagnosis, 'Match'],
    ['check', 'library', check, 'Intact'],
  ] as const) {
    const id = openHistory().beginRun({ kind, title: 'From the terminal', request });
    await show(`${view}?run=${id}`);
    await expectPage(main).toContainText('Still running');
    openHistory().finishRun(id, { verdict: result.verdict, result });
    await expectPage(main).toContainText(word);
    await expectPage(main).not.toContainText('Still running');
  }

  const killed = openHistory().beginRun({ kind: 'diagnose', title: 'Killed', request });
  await show(`diagnosis?run=${killed}`);
  await expectPage(main).toContainText('Still running');
  openHistory().database.run('UPDATE runs SET owner_pid = ? WHERE id = ?', 2 ** 30, killed);
  await expectPage(main).toContainText('Interrupted');

  await show(`diagnosis?run=${diagnosis.runId}`);
  await expectPage(main).toContainText(new RegExp(`Result of .*${new Date().getFullYear()}`));
  appendFileSync(join(model, 'config.json'), 'cut');
  await page.evaluate(() => dispatchEvent(new Event('focus')));
  await expectPage(main).toContainText(/is out of date\s*Since this verdict, config.json has changed/);
  await saveScreenshots(page, 'diagnosis-out-of-date');
  await main.getByRole('button', { name: 'Run again', exact: true }).click();
  await expectPage(main).toContainText('This attempt gave no verdict');
  await expectPage(verdict).toBeHidden();
  await saveScreenshots(page, 'diagnosis-failed-again');
  await main.getByRole('button', { name: 'Show the earlier run' }).click();
  await expectPage(verdict).toContainText('Was: Match');

  await show(`library?run=${check.runId}`);
  await expectPage(main).toContainText(/is out of date.*Intact/s);
  await show(`history?run=${check.runId}`);
  await expectPage(main.getByRole('list', { name: 'Saved runs' })).toContainText('intact, but its files have changed');
  await expectPage(main).toContainText('config.json has changed');
  await saveScreenshots(page, 'history-out-of-date');
  expect(await accessibilityProblems(page)).toEqual([]);
  expect(consoleProblems).toEqual([]);
});

test('a diagnosis that the history cannot take is shown all the same', async () => {
  const home = temporaryFolder();
  writeFileSync(join(home, 'history.sqlite'), 'notes '.repeat(1000));
  const fields = new URLSearchParams({ candidate: tracePath('llama'), reference: modelPath('llama') });
  const { page, consoleProblems } = await openWorkbench({ route: `diagnosis?${fields}`, home });
  await page.getByRole('button', { name: 'Diagnose', exact: true }).click();
  await expectPage(page.getByRole('region', { name: 'Verdict' })).toContainText('Match');
  await expectPage(page.getByRole('main')).toContainText('This run was not saved.');
  expect(consoleProblems).toEqual([]);
});

test('Run again reads a dropped trace as it is now, with the quantization that the form states', async () => {
  const { page, consoleProblems } = await openWorkbench({ route: 'diagnosis?reference=demo' });
  const verdict = page.getByRole('region', { name: 'Verdict' });
  const candidate = page.getByRole('combobox', { name: 'Candidate', exact: true });
  const dropped = saved(await faultyTrace('llama', { rope: { theta: 10_000 } }));
  await dropOn(candidate, [dropped]);
  await expectPage(candidate).toHaveValue(/trace.safetensors$/);
  await page.getByRole('button', { name: 'Diagnose', exact: true }).click();
  await expectPage(verdict).toContainText('Diverged');

  cpSync(tracePath('llama'), dropped);
  await page.getByRole('tab', { name: 'Inputs' }).click();
  await page.getByText('Control, traces and engine').click();
  await page.getByLabel('Weight type of the trace').fill('f32');
  await page.getByLabel('Activations of the trace').selectOption(MATMUL_ROUNDINGS[0]);
  await saveScreenshots(page, 'diagnosis-quantization');
  await page.getByRole('button', { name: 'Run again', exact: true }).click();
  await expectPage(verdict).toContainText('Match');
  await expectPage(page.getByText('This result is from before')).toBeHidden();
  const [{ id }] = openHistory().listRuns({ limit: 1 });
  expect(openHistory().requireRun(id).request).toMatchObject({ weights: 'f32', activations: MATMUL_ROUNDINGS[0] });
  expect(consoleProblems).toEqual([]);
});

test('the heat map of a long run says that it merges tokens, and names the one that differs', async () => {
  const { page, host } = await openWorkbench();
  const prompt = 'Ada has a green owl. '.repeat(64);
  const trace = keepOnly(await faultyTrace('llama', {}, { prompt, decodeSteps: 0 }), /^embeddings$/);
  const tokens = trace.tokens!;
  expect(Math.ceil(tokens.length / 256), `${tokens.length} tokens`).toBe(2);
  const values = valuesOf(trace, 'embeddings');
  const width = values.length / tokens.length;
  values.fill(1, 301 * width, 302 * width);
  const { runId } = await runDiagnosis({ candidate: saved(trace), reference: modelPath('llama') });
  await page.goto(`${host.url}#/diagnosis?run=${runId}`);
  await page.getByRole('button', { name: /^embeddings:/ }).click();
  const inspector = page.getByRole('dialog');
  await expectPage(inspector).toContainText('Each row shows the largest of 2 tokens.');
  const map = inspector.getByRole('img', { name: /^Difference/ });
  await map.hover({
    position: { x: 20, y: ((await map.boundingBox())!.height * 150.5) / Math.ceil(tokens.length / 2) },
  });
  await expectPage(inspector).toContainText(/Tokens 300 to 301, .*Token 301 .*differs most/);
});

test("a cell that was not kept is computed again on the window's WebGPU, and a run can be deleted", async () => {
  const model = join(temporaryFolder(), 'owl');
  cpSync(modelPath('llama'), model, { recursive: true });
  const fields = new URLSearchParams({ candidate: model, reference: model, prompt: 'Ada has' });
  vi.stubEnv('FAULTLINE_CACHE_MB', '0');
  onTestFinished(() => void vi.stubEnv('FAULTLINE_CACHE_MB', ''));
  const { page, host, consoleProblems } = await openWorkbench({ route: `diagnosis?${fields}` });
  await page.getByText('Control, traces and engine').click();
  await page.getByLabel('Layers to judge').fill('1');
  await saveScreenshots(page, 'diagnosis-layers');
  await page.getByRole('button', { name: 'Diagnose', exact: true }).click();
  await expectPage(page.getByRole('region', { name: 'Verdict' })).toContainText('Layers 0 and 2');
  const [{ id }] = openHistory().listRuns({ limit: 1 });
  expect(openHistory().requireRun(id)).toMatchObject({ traces: [], result: { candidate: { engine: 'webgpu' } } });

  const inspector = page.getByRole('dialog');
  await page.getByRole('button', { name: /^q_post_rope in layer 1/ }).click();
  await expectPage(inspector.getByRole('table', { name: 'Worst values' })).toBeVisible();
  appendFileSync(join(model, 'config.json'), ' ');
  await inspector.getByRole('button', { name: 'Next stage' }).click();
  await expectPage(inspector).toContainText('cannot be computed again: config.json has changed since');
  await saveScreenshots(page, 'inspector-files-changed');

  await page.keyboard.press('Escape');
  await page.goto(`${host.url}#/history?run=${id}`);
  await page.getByRole('button', { name: 'Reclaim space' }).click();
  await expectPage(page.getByRole('dialog')).toContainText('of a budget of');
  await saveScreenshots(page, 'history-budget');
  await page.getByRole('button', { name: 'Keep' }).click();
  await page.getByRole('button', { name: 'Remove this run' }).click();
  await page.getByRole('button', { name: 'Delete', exact: true }).click();
  await expectPage(page.getByRole('main')).toContainText('0 runs');
  expect(consoleProblems).toEqual([]);
});
