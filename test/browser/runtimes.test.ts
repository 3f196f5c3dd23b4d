import { expect, onTestFinished, test, vi } from 'vitest';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { fakeRuntime } from '../support/fake-runtime.ts';

test.skipIf(process.platform === 'win32')('the window offers the runtimes that it finds, and runs one', async () => {
  const runtime = fakeRuntime();
  await runtime.plant({ rope: { theta: 10_000 } });
  vi.stubEnv('FAULTLINE_PYTHON', runtime.python);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { page, consoleProblems } = await openWorkbench({ route: 'diagnosis?candidate=demo&reference=demo' });
  const main = page.getByRole('main');
  const choice = main.getByLabel('Runtime', { exact: true });

  await expectPage(choice).toContainText('ONNX Runtime (not found)');
  await choice.selectOption('llama.cpp');
  await main.getByLabel('Flags').fill('-ngl 99');
  await saveScreenshots(page, 'runtime-form');
  await choice.selectOption({ label: 'MLX' });
  await main.getByRole('button', { name: 'Diagnose', exact: true }).click();
  await expectPage(main).toContainText('mlx 1.0 on CPU against');
  await expectPage(main).toContainText('rope-theta');
  await saveScreenshots(page, 'runtime-result');
  expect(consoleProblems).toEqual([]);
});
