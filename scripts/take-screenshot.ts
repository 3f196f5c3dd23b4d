// Retakes docs/images/diagnosis.png: the demo's diagnosis, run live in the built workbench. `npm run screenshot`.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageRoot } from '../src/main/files/paths.ts';
import { launchChromium } from '../src/main/hosts/chromium.ts';
import { startLoopbackHost } from '../src/main/hosts/loopback.ts';

const PATIENCE_MS = 180_000;

const home = (process.env.FAULTLINE_HOME = mkdtempSync(join(tmpdir(), 'faultline-screenshot-')));
const host = await startLoopbackHost();
const { context } = await launchChromium();
try {
  const [page] = context.pages();
  page.setDefaultTimeout(PATIENCE_MS);
  await page.setViewportSize({ width: 1600, height: 940 });
  await page.goto(host.url);
  await page.getByRole('button', { name: 'Try the demo' }).click();
  await page.getByRole('button', { name: 'Apply the fix and run again' }).waitFor();
  await page.getByRole('img', { name: 'diverged' }).waitFor();
  await page.locator('.view-line span > span', { hasText: /^10000$/ }).waitFor();
  await page.getByRole('region', { name: 'Coverage' }).waitFor();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(packageRoot(), 'docs', 'images', 'diagnosis.png') });
} finally {
  await context.close();
  await host.close();
  rmSync(home, { recursive: true, force: true });
}
