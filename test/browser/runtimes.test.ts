import { expect, onTestFinished, test, vi } from 'vitest';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { fakeRuntime } from '../support/fake-runtime.ts';
import { fixture, modelPath } from '../support/fixtures.ts';

test.skipIf(process.platform === 'win32')(
  'the first screen takes pastes, and runs a runtime that was found',
  async () => {
    const runtime = fakeRuntime();
    await runtime.plant({ rope: { theta: 10_000 } });
    vi.stubEnv('FAULTLINE_PYTHON', runtime.python);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { page, consoleProblems } = await openWorkbench();
    const main = page.getByRole('main');
    const field = (name: string) => main.getByLabel(name, { exact: true });
    const paste = async (text: string) => {
      await main.getByRole('heading', { level: 1 }).click();
      await page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
      await page.keyboard.press('ControlOrMeta+V');
    };

    await paste('nowhere.gguf');
    await expectPage(main.getByRole('alert')).toContainText('There is no file or folder');
    await paste('localhost:8080/v1');
    await expectPage(field('Its address')).toHaveValue('http://localhost:8080');
    await saveScreenshots(page, 'home-server');
    await paste('GGML_CUDA_DISABLE_GRAPHS=1 llama-cli -m demo -ngl 99');
    await expectPage(field('Flags')).toHaveValue('-ngl 99');
    await expectPage(field('Runtime')).toContainText('ONNX Runtime (not found)');
    await saveScreenshots(page, 'home-runtime');

    await page.getByRole('button', { name: /^Found: .*MLX, Python$/ }).click();
    await expectPage(page.getByRole('row', { name: /^ONNX Runtime missing/ })).toContainText('pip install onnx');
    await saveScreenshots(page, 'doctor');
    expect(await accessibilityProblems(page)).toEqual([]);
    await page.keyboard.press('Escape');

    await field('Runtime').selectOption({ label: 'MLX' });
    await paste(modelPath('llama'));
    await expectPage(field('Reference')).toBeFocused();
    await page.keyboard.press('Enter');
    await expectPage(main).toContainText('mlx 1.0 on CPU against');
    await expectPage(main).toContainText('rope-theta');
    await saveScreenshots(page, 'runtime-result');
    expect(consoleProblems).toEqual([]);
  },
);

test('the runtime follows the model, until the user chooses one', async () => {
  const { page, consoleProblems } = await openWorkbench();
  const field = (name: string) => page.getByRole('main').getByLabel(name, { exact: true });
  const gguf = fixture('gguf', 'llama-q4_k_m.gguf');
  await field('Your model').fill(fixture('packed', 'mlx-4'));
  await page.getByRole('tab', { name: 'A runtime' }).click();
  await expectPage(field('Runtime')).toHaveValue('mlx');
  await saveScreenshots(page, 'home-mlx');
  await field('Your model').fill(gguf);
  await expectPage(field('Runtime')).toHaveValue('llama.cpp');

  await field('Runtime').selectOption('transformers');
  await field('Your model').fill(fixture('packed', 'mlx-4'));
  await page.getByRole('button', { name: 'More options' }).click();
  await expectPage(field('Candidate')).toBeVisible();
  await expectPage(field('Runtime')).toHaveValue('transformers');
  expect(consoleProblems).toEqual([]);
});
