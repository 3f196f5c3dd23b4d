import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { resolveModelPath } from '../../src/main/models/resolve.ts';
import { flipBit } from '../support/artifacts.ts';
import { expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { fakeHub, SHARD } from '../support/fake-hub.ts';

test('a damaged download is fetched again, even with a token that has expired', async () => {
  await fakeHub();
  const path = await resolveModelPath('hf:me/tiny');
  flipBit(join(path, SHARD), 200_000);
  vi.stubEnv('HF_TOKEN', 'expired');
  const { page, consoleProblems } = await openWorkbench({ route: `library?${new URLSearchParams({ path })}` });
  await expectPage(page.getByRole('main')).toContainText(`${SHARD} does not match`);
  await saveScreenshots(page, 'download-damaged');

  await page.getByRole('button', { name: 'Download again' }).click();
  await Promise.all([
    expectPage(page.getByText('refused your access token')).toBeVisible(),
    expectPage(page.getByText(`Replaced the damaged ${SHARD}`)).toBeVisible(),
  ]);
  await expectPage(page.getByRole('main').getByText('Intact', { exact: true })).toBeVisible();
  await expectPage(page.getByRole('button', { name: 'Download again' })).toHaveCount(0);
  await saveScreenshots(page, 'download-repaired');
  expect(consoleProblems).toEqual([]);
}, 300_000);
