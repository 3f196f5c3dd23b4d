import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { bareMachine, fakeUv, REFUSES, writeProgram } from '../support/fake-python.ts';
import { modelWith } from '../support/variants.ts';

test.skipIf(process.platform === 'win32')('the window sets up Python, and then diagnoses again', async () => {
  const model = modelWith('llama', { model_type: 'novel' });
  const { page, consoleProblems } = await openWorkbench({
    route: `diagnosis?${new URLSearchParams({ candidate: model, reference: model })}`,
  });
  const { bin, home } = bareMachine();
  const finish = join(bin, 'finish');
  writeProgram(
    join(bin, 'uv'),
    fakeUv(REFUSES, `setInterval(() => fs.existsSync(${JSON.stringify(finish)}) && process.exit(), 50);`),
  );
  const main = page.getByRole('main');
  const diagnose = main.getByRole('button', { name: 'Diagnose', exact: true });
  const setUp = main.getByRole('button', { name: 'Set up Python (1.2 GB)' });

  await diagnose.click();
  await setUp.waitFor();
  await saveScreenshots(page, 'python-offer');
  await setUp.click();
  await expectPage(main).toContainText('Downloading torch');
  await main.getByRole('button', { name: 'Cancel' }).click();
  await diagnose.click();
  await setUp.waitFor();
  expect(existsSync(join(home, 'python'))).toBe(false);

  await setUp.click();
  await expectPage(main).toContainText('Downloading torch');
  await page.reload();
  await expectPage(main).toContainText('Downloading torch');
  writeFileSync(finish, '');
  await expectPage(main.getByRole('alert')).toContainText('The stand-in has no such model');
  expect(consoleProblems).toEqual([]);
});
