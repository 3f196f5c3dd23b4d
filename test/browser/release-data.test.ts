import { expect, test } from 'vitest';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { RELEASE, releaseHome } from '../support/release-data.ts';

test('what the first release stored opens in its views', async () => {
  const { page, host, consoleProblems } = await openWorkbench({ home: releaseHome() });
  const main = page.getByRole('main');
  async function show(route: string, ...texts: (string | RegExp)[]) {
    await page.goto(`${host.url}#/${route}`);
    for (const text of texts) await expectPage(main).toContainText(text);
    await expectPage(main).not.toContainText(/undefined|could not be shown/);
    await saveScreenshots(page, `release-${route.replace(/\W+/g, '-')}`);
  }

  await show(`diagnosis?run=${RELEASE.diagnosis}`, 'Diverged', 'rope-theta');
  await page.getByRole('button', { name: /^q_post_rope in layer 0/ }).click();
  await expectPage(page.getByRole('table', { name: 'Worst values' }).getByRole('row')).toHaveCount(11);
  await page.keyboard.press('Escape');
  await show(`library?run=${RELEASE.intactCheck}`, 'Intact');
  await show(`library?run=${RELEASE.damagedCheck}`, 'Damaged', 'truncated');
  await show('library', 'owl', 'cut');
  await show(`harness?run=${RELEASE.harnessRun}`, 'profiles/short', 'Ada has', 'tokens/s');
  await show(`history?run=${RELEASE.bisect}`, 'Skip the header');
  await show(`investigation?id=${RELEASE.investigation}`, 'The total is short', 'Seen first on the staging shop');
  for (const tab of await main.getByRole('tab').all()) {
    await tab.click();
    await expectPage(main).not.toContainText(/undefined|could not be shown/);
  }
  expect(consoleProblems).toEqual([]);
});
