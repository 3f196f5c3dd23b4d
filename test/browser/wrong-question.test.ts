import { expect, test } from 'vitest';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { dropOn } from '../support/drop.ts';
import { fixture, modelPath } from '../support/fixtures.ts';
import { splitGguf } from '../support/gguf.ts';

const GGUF = fixture('gguf', 'llama-q4_k_m.gguf');

test('a verdict says what it leaves open, and two different models get none', async () => {
  const { page, consoleProblems } = await openWorkbench({ route: `library?${new URLSearchParams({ path: GGUF })}` });
  const main = page.getByRole('main');
  const verdict = main.getByRole('status').first();
  await expectPage(verdict).toContainText(/Intact.*no hash to compare, so a flipped bit would not show/s);

  await main.getByRole('button', { name: 'Compare with source' }).click();
  await page.getByLabel('Source', { exact: true }).fill(modelPath('qwen3'));
  await page.getByRole('button', { name: 'Check', exact: true }).click();
  await expectPage(main).toContainText('llama-q4_k_m.gguf and qwen3 are different models');
  await expectPage(main).not.toContainText('Damaged');
  await saveScreenshots(page, 'check-different-models');

  const [, second] = await splitGguf(GGUF, 3);
  await dropOn(page.getByRole('heading', { level: 1 }), [second]);
  await expectPage(verdict).toContainText(/Intact: 1 of 3 shards.*split-00001-of-00003\.gguf/s);
  await saveScreenshots(page, 'check-one-part');

  const inputs = { candidate: fixture('logs', 'llama-f16.log'), model: modelPath('qwen2'), reference: 'demo' };
  await page.evaluate((hash) => (location.hash = hash), `#/diagnosis?${new URLSearchParams(inputs)}`);
  await main.getByRole('button', { name: 'Diagnose', exact: true }).click();
  await expectPage(main).toContainText('qwen2 and demo are different models');
  await expectPage(page.getByRole('region', { name: 'Verdict' })).toHaveCount(0);
  await saveScreenshots(page, 'diagnosis-different-models');
  expect(consoleProblems).toEqual([]);
}, 300_000);
