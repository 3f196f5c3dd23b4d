import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test, vi } from 'vitest';
import type { DiagnosisRequest } from '../../src/core/diagnosis/result.ts';
import { writeSafetensors } from '../../src/core/formats/safetensors/write.ts';
import { readTraceFile } from '../../src/core/trace/trace-file.ts';
import { runDiagnosis } from '../../src/main/diagnosis/run-diagnosis.ts';
import { fileSource } from '../../src/main/files/disk.ts';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { loadTrace, saved, valuesOf } from '../support/diagnosis.ts';
import { fixture, modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';

// Each of these makes several runs on a software adapter, and several passes of axe.
vi.setConfig({ testTimeout: 400_000 });

const verdictOf = (page: Page) => page.getByRole('region', { name: 'Verdict' });
const patchOf = (page: Page) => page.locator('.monaco-editor .view-lines');

async function review(page: Page, name: string) {
  await saveScreenshots(page, name);
  expect(await accessibilityProblems(page)).toEqual([]);
}

test('the demo goes from red, through the patch, to green on WebGPU, and is there after a restart', async () => {
  const { page, home, consoleProblems, close } = await openWorkbench();
  await page.getByRole('button', { name: 'Try the demo' }).click();
  await expectPage(verdictOf(page)).toContainText('Diverged');
  await expectPage(page.getByRole('main')).toContainText('faultline webgpu');
  await expectPage(page.getByRole('region', { name: 'Cause: rope-theta' })).toContainText('Confirmed by replay');
  await expectPage(page.getByRole('button', { name: 'q_post_rope in layer 0: first divergence' })).toBeVisible();
  await expectPage(patchOf(page)).toContainText('10000');
  await review(page, 'diagnosis-red');

  await page.getByRole('button', { name: 'Apply the fix and run again' }).click();
  await expectPage(verdictOf(page)).toContainText('Match');
  await expectPage(page.getByRole('main')).toContainText('faultline webgpu');
  await expectPage(patchOf(page)).not.toContainText('10000');
  await review(page, 'diagnosis-green');
  expect(consoleProblems).toEqual([]);
  await close();

  const restarted = await openWorkbench({ home });
  const runs = restarted.page.getByRole('region', { name: 'Runs' }).getByRole('link');
  await expectPage(runs).toHaveCount(2);
  await runs.filter({ has: restarted.page.getByRole('img', { name: 'diverged' }) }).click();
  await expectPage(verdictOf(restarted.page)).toContainText('Diverged');
  await expectPage(patchOf(restarted.page)).toContainText('10000');

  // The inspector reads the saved traces, and the map is walked with the keyboard.
  await restarted.page.getByRole('button', { name: 'first divergence' }).press('ArrowDown');
  await restarted.page.keyboard.press('Enter');
  const inspector = restarted.page.getByRole('dialog', { name: 'layers.0.k_post_rope' });
  await expectPage(inspector.getByRole('table', { name: 'Worst values' }).getByRole('row')).toHaveCount(11);
  await review(restarted.page, 'inspector');
  await inspector.getByRole('tab', { name: 'By head' }).click();
  await expectPage(inspector.getByRole('img', { name: 'Relative error, by token and head' })).toBeVisible();
  await saveScreenshots(restarted.page, 'inspector-heads');
  await restarted.page.keyboard.press('Escape');
  await restarted.page.getByRole('button', { name: /^logits:/ }).click();
  await expectPage(restarted.page.getByRole('table', { name: "Reference's top logits" })).toContainText('%');
  await review(restarted.page, 'inspector-logits');
  expect(restarted.consoleProblems).toEqual([]);
});

test('a typed patch is run, and a mistake in it or in the form is explained', async () => {
  const { page, consoleProblems } = await openWorkbench({ route: 'diagnosis' });
  const diagnose = page.getByRole('button', { name: 'Diagnose', exact: true });
  await patchOf(page).waitFor();
  await review(page, 'diagnosis-form');
  await page.getByRole('combobox', { name: 'Candidate', exact: true }).fill('no such model');
  await page.getByRole('combobox', { name: 'Reference' }).fill('demo');
  await page.getByRole('textbox', { name: 'Prompt' }).fill('Ada has\n<b>an owl</b>.');
  await diagnose.click();
  await expectPage(page.getByRole('main').getByRole('alert').first()).toContainText(
    'There is no file, folder or library model',
  );

  const runPatch = async (text: string) => {
    await patchOf(page).click();
    await page.keyboard.press('ControlOrMeta+A');
    await page.evaluate((pasted) => navigator.clipboard.writeText(pasted), text);
    await page.keyboard.press('ControlOrMeta+V');
    await page.keyboard.press('ControlOrMeta+Enter');
  };
  await page.getByRole('combobox', { name: 'Candidate', exact: true }).fill('demo');
  await runPatch('{"model": {"tokeniser": {}}}');
  await expectPage(page.getByRole('main').getByRole('alert').first()).toContainText('tokenizer');
  await page.locator('.squiggly-error').first().waitFor({ state: 'attached' });

  await runPatch('[{"op": "add", "path": "/model/tokenizer", "value": {"bos": "twice"}}]');
  await expectPage(page.getByRole('region', { name: 'Cause: bos-doubled' })).toBeVisible();
  await expectPage(page.getByRole('region', { name: 'Tokens' })).toContainText(/Reference:\s+none\s+≠.*↵/s);
  await review(page, 'diagnosis-tokens');
  await page.getByRole('button', { name: 'Apply the fix and run again' }).click();
  await expectPage(verdictOf(page)).toContainText('Match');
  expect(consoleProblems).toEqual([]);
});

test('without an adapter the candidate runs on the CPU, and the window says so', async () => {
  const { page } = await openWorkbench();
  await page.addInitScript(() => (GPU.prototype.requestAdapter = async () => null));
  await page.reload();
  await page.getByRole('button', { name: 'Try the demo' }).click();
  await expectPage(page.getByText('so the candidate ran on the CPU')).toBeVisible();
  await expectPage(verdictOf(page)).toContainText('Diverged');
  await expectPage(page.getByRole('contentinfo')).toContainText('No WebGPU adapter');
});

test('a dropped trace is diagnosed against a reference that is browsed for', async () => {
  const { page, host, consoleProblems } = await openWorkbench();
  const dataTransfer = await page.evaluateHandle(
    (base64) => {
      const transfer = new DataTransfer();
      transfer.items.add(
        new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], 'my run é.safetensors'),
      );
      return transfer;
    },
    readFileSync(tracePath('qwen3'), 'base64'),
  );
  await page.getByRole('button', { name: /^Drop a model/ }).dispatchEvent('drop', { dataTransfer });
  const dumps = page.getByRole('combobox', { name: 'Your dumps' });
  await expectPage(dumps).toHaveValue(/my run é\.safetensors$/);
  await review(page, 'home-dumps');

  await page.getByRole('button', { name: 'Browse for reference' }).click();
  const folder = page.getByRole('textbox', { name: 'Folder' });
  await expectPage(folder).not.toHaveValue('');
  await folder.fill(modelPath('qwen3'));
  await folder.press('Enter');
  await page.getByRole('button', { name: 'tokenizer.json' }).waitFor();
  await review(page, 'browse');
  await page.getByRole('button', { name: 'Choose this folder' }).click();
  const candidate = await dumps.inputValue();
  await page.getByRole('button', { name: 'Diagnose', exact: true }).click();
  await expectPage(verdictOf(page)).toContainText('Match');

  // The next time, that reference is on offer.
  await page.goto(`${host.url}#/diagnosis?${new URLSearchParams({ candidate })}`);
  const suggestion = page.getByRole('list', { name: 'Suggested references' }).getByRole('button');
  await suggestion.waitFor();
  await review(page, 'diagnosis-suggestion');
  await suggestion.click();
  await expectPage(page.getByRole('combobox', { name: 'Reference' })).toHaveValue(modelPath('qwen3'));
  await expectPage(page.getByRole('combobox', { name: 'Reference' })).toBeFocused();
  expect(consoleProblems).toEqual([]);
});

test("a dump with the user's own names is mapped by its values, and the map can be edited", async () => {
  const { tokens, recordings } = await readTraceFile(await fileSource(tracePath('llama')));
  const tensor = (name: string, step: string) => {
    const { rows, width, values } = recordings.get(step) as any;
    return { name, dtype: 'F32', shape: [rows.length, width], data: values };
  };
  const dump = join(temporaryFolder(), 'dump.safetensors');
  const ids = { name: 'input_ids', dtype: 'I32', shape: [tokens!.length], data: Int32Array.from(tokens!) };
  writeFileSync(
    dump,
    writeSafetensors([
      ids,
      tensor('apple', 'embeddings'),
      tensor('pear', 'layers.0.input_norm'),
      tensor('plum', 'layers.0.q_post_rope'),
    ]),
  );

  const { page, consoleProblems } = await openWorkbench({
    route: `diagnosis?${new URLSearchParams({ candidate: dump, reference: 'demo' })}`,
  });
  await page.getByText('Control, traces and engine').click();
  await page.getByRole('button', { name: 'Map them to boundaries' }).click();
  await expectPage(page.getByLabel('Boundary of plum')).toHaveValue('layers.0.q_post_rope');
  await review(page, 'name-map');

  await page.getByLabel('Boundary of pear').fill('layers.0.nonsense');
  await page.getByRole('button', { name: 'Use this map' }).click();
  await expectPage(page.getByRole('dialog').getByRole('alert')).toContainText('"pear" maps to "layers.0.nonsense"');
  await page.getByLabel('Boundary of pear').fill('');
  await page.getByRole('button', { name: 'Use this map' }).click();
  await expectPage(page.getByRole('button', { name: 'q_post_rope in layer 0: right' })).toBeVisible();
  await expectPage(page.getByRole('button', { name: 'input_norm in layer 0: not recorded' })).toBeVisible();
  await review(page, 'diagnosis-sparse');
  expect(consoleProblems).toEqual([]);
});

test('quality, a control, a bad capture and an unexplained error each have their place', async () => {
  const { page, host, consoleProblems } = await openWorkbench();
  const show = async (request: Omit<DiagnosisRequest, 'reference'>, text: RegExp, name: string) => {
    const { runId } = await runDiagnosis({ reference: 'demo', engine: 'cpu', ...request });
    await page.goto(`${host.url}#/diagnosis?run=${runId}`);
    await expectPage(page.getByRole('main')).toContainText(text);
    await saveScreenshots(page, name);
  };
  const candidate = fixture('gguf', 'llama-q4_k_m.gguf');
  await show({ candidate }, /KL divergence.*Q4_K/s, 'diagnosis-quality');
  const runtimeConfig = { model: { weights: { 'layers.1.down_proj.weight': { scale: 0.5 } } } };
  await show({ candidate, runtimeConfig }, /about 0.5 times/, 'diagnosis-unexplained');
  await expectPage(page.getByRole('main')).toContainText('run an F16 control');
  const trace = await loadTrace('llama');
  valuesOf(trace, 'layers.1.ffn_output').fill(0);
  await show({ candidate: saved(trace) }, /Fix the capture/, 'diagnosis-probe');
  expect(consoleProblems).toEqual([]);
});
