import { expect, test } from 'vitest';
import { accessibilityProblems, expectPage, openWorkbench, saveScreenshots } from '../support/browser.ts';
import { asIfRemote, listening } from '../support/local-server.ts';

test("the gallery's server is diagnosed, and another machine is contacted only with consent", async () => {
  const { page, consoleProblems } = await openWorkbench();
  const panel = (name: string) => page.getByRole('region', { name });
  await page.getByRole('button', { name: 'A server with RoPE scaled' }).click();
  await expectPage(panel('Verdict')).toContainText(/Diverged.*rope-scaling, confirmed on a fresh prompt/s);
  const [, onFresh] = /Error ([\d.]+); with/.exec(await panel('Checks').innerText())!;
  await expectPage(panel('Cause: rope-scaling')).toContainText(`from ${onFresh} nats to`);
  await expectPage(panel('Ranked causes').getByRole('row').nth(1)).toContainText(/confirmed.*linear scaling by 2;/s);
  await expectPage(panel('Error by position').locator('svg[role] .cross')).toHaveAttribute('d', /^M[^N]+$/);
  await panel('Token probabilities').getByRole('combobox').selectOption({ index: 0 });
  await expectPage(panel('Token probabilities').getByRole('row').nth(1)).toContainText(/%.*%/s);
  await expectPage(panel('Checks').getByRole('row', { name: 'Token IDs' })).toContainText('match');
  await saveScreenshots(page, 'diagnosis-server');
  expect(await accessibilityProblems(page)).toEqual([]);

  let requests = 0;
  const url = await listening((_, response) => response.writeHead(401).end(String(++requests)));
  await page.getByRole('button', { name: 'New', exact: true }).click();
  const patchTab = page.getByRole('tab', { name: 'Runtime patch' });
  await expectPage(patchTab).toBeVisible();
  await page.getByRole('combobox', { name: 'Candidate', exact: true }).fill(asIfRemote(url));
  await expectPage(patchTab).toBeHidden();
  await page.getByRole('combobox', { name: 'Reference' }).fill('demo');
  await page.getByRole('textbox', { name: 'Served model' }).fill('tiny');
  await page.getByRole('button', { name: 'Diagnose', exact: true }).click();
  const alert = page.getByRole('main').getByRole('alert').first();
  await expectPage(alert).toContainText('is not this machine');
  await saveScreenshots(page, 'diagnosis-consent');
  expect(requests).toBe(0);
  await page.getByRole('button', { name: 'Send the requests' }).click();
  // A machine without IPv6 cannot reach the listener by this address.
  await expectPage(alert).toContainText(/wants a key|No answer from/);
  expect(consoleProblems).toEqual([]);
});
