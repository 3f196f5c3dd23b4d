// What the window says of a verdict's reach.
import { expect, test } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { change, claiming, quantizedLlama } from '../diagnosis/edit-trace.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { faultyTrace, keepOnly, loadTrace, saved, valuesOf } from '../support/diagnosis.ts';
import { fixture, PROMPT } from '../support/fixtures.ts';

test('a verdict claims no more than was seen', async () => {
  const { page, host, consoleProblems } = await openWorkbench();
  const verdict = page.getByRole('region', { name: 'Verdict' });
  const show = async (request: Omit<DiagnosisRequest, 'reference'>) => {
    const { runId } = await runDiagnosis({ reference: 'demo', engine: 'cpu', ...request });
    await page.goto(`${host.url}#/diagnosis?run=${runId}`);
  };

  const quantized = await faultyTrace(await quantizedLlama(4), {}, { decodeSteps: 2 });
  await show({ candidate: saved(claiming(quantized, { runtime: 'a port', weights: 'int4' })) });
  await expectPage(verdict).toContainText(/Inconclusive.*could hide a fault of 10%.*“Weights that it loaded”/s);
  await expectPage(page.getByRole('button', { name: /: unverified/ }).first()).toBeVisible();
  await expectPage(page.getByLabel('Weights that it loaded', { exact: true })).toBeVisible();
  await expectPage(page.getByLabel('Runtime', { exact: true })).toBeHidden();
  await expectPage(page.getByRole('tab', { name: 'Runtime patch' })).toBeHidden();
  await saveScreenshots(page, 'diagnosis-unverified');
  expect(await accessibilityProblems(page)).toEqual([]);

  const withoutBos = await faultyTrace('llama', { tokenizer: { bos: 'none' } });
  await show({ candidate: saved(claiming(withoutBos, { prompt: undefined })) });
  await expectPage(verdict).toContainText(/Match.*Tokenization was not checked.*BOS/s);

  // A norm without its square root.
  const trace = keepOnly(await loadTrace('llama'), /embeddings|0\.input_norm/);
  const sizeOf = (row: number) =>
    Math.hypot(...valuesOf(trace, 'embeddings').subarray(row * 256, (row + 1) * 256)) / 16;
  await show({ candidate: saved(change(trace, 'layers.0.input_norm', (value, at) => value / sizeOf(at >> 8))) });
  await expectPage(verdict).toContainText('no known cause');
  const proofs = (await page.getByRole('main').innerText()).matchAll(/from ([\d,.]+)% to ([\d,.]+)%/g);
  const percent = (text: string) => Number(text.replaceAll(',', ''));
  expect([...proofs].filter(([, before, after]) => percent(after) >= percent(before))).toEqual([]);

  // A log's six logits are not its largest, so they are not ranked.
  await show({ candidate: fixture('logs', 'llama-f16.log'), prompt: PROMPT });
  await expectPage(verdict).toContainText('on sampled values');
  await page.getByRole('button', { name: /^logits:/ }).click();
  const inspector = page.getByRole('dialog', { name: 'logits' });
  await expectPage(inspector.getByRole('table', { name: 'Worst values' })).toBeVisible();
  await expectPage(inspector).not.toContainText(/top tokens|Top logits/);
  expect(consoleProblems).toEqual([]);
});
