import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect as playwrightExpect } from '@playwright/test';
import type { Page } from 'playwright-core';
import { onTestFinished, vi } from 'vitest';
import { launchChromium } from '../../src/main/hosts/chromium.ts';
import { startLoopbackHost } from '../../src/main/hosts/loopback.ts';
import { ensureBuilt } from './build.ts';
import { temporaryFolder } from './fixtures.ts';

const PATIENCE_MS = 90_000;
/**
 * The address bar's two pop-ups are pages, which cost a third of a launch. The switch replaces Playwright's own, so the
 * rest are those of its list that bear on these tests.
 */
const UNUSED_FEATURES = [
  'WebUIOmniboxPopup',
  'WebUIOmniboxAimPopup',
  'AimEnabled',
  'AvoidUnnecessaryBeforeUnloadCheckSync',
  'DestroyProfileOnBrowserClose',
  'MediaRouter',
  'NetworkTimeServiceQuerying',
  'OptimizationHints',
  'PaintHolding',
  'PreconnectToSearch',
];
const COLOUR_RULES = ['color-contrast', 'link-in-text-block'];

/** Playwright's assertions, which wait: `await expectPage(page.getByText('match')).toBeVisible()`. */
export const expectPage = playwrightExpect.configure({ timeout: PATIENCE_MS });

/**
 * The built workbench in Chromium, over a loopback host in this process. `route` is as in the address: `library?path=…`.
 * `home` is the data folder; the default is a new one. All of it is closed when the running test ends.
 */
export async function openWorkbench({ route = 'home', home = temporaryFolder() } = {}) {
  ensureBuilt('renderer');
  vi.stubEnv('FAULTLINE_HOME', home);
  const host = await startLoopbackHost();
  const { context } = await launchChromium({ browserArgs: [`--disable-features=${UNUSED_FEATURES.join()}`] });
  const close = async () => {
    await context.close();
    await host.close();
  };
  onTestFinished(close);

  const [page] = context.pages();
  page.setDefaultTimeout(PATIENCE_MS);
  /** Errors and warnings of the page's console. A test ends by expecting none. */
  const consoleProblems: string[] = [];
  page.on('pageerror', (error) => consoleProblems.push(error.stack ?? error.message));
  page.on('console', (message) => {
    if (['error', 'warning'].includes(message.type())) consoleProblems.push(message.text());
  });
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.goto(`${host.url}#/${route}`);
  await page.getByRole('main').waitFor();
  return { page, host, home, consoleProblems, close };
}

/** What axe rates serious or critical, in the light theme and in the dark. */
export async function accessibilityProblems(page: Page) {
  const problems: string[] = [];
  for (const colorScheme of ['dark', 'light'] as const) {
    await useTheme(page, colorScheme);
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] });
    // A theme changes only the colours.
    const { violations } = await (colorScheme === 'dark' ? axe.withRules(COLOUR_RULES) : axe).analyze();
    for (const { id, impact, nodes } of violations) {
      if (impact !== 'serious' && impact !== 'critical') continue;
      problems.push(...nodes.map((node) => `${colorScheme}: ${id}: ${node.html.slice(0, 160)}`));
    }
  }
  return problems;
}

/** Where `FAULTLINE_SCREENSHOTS` names a folder, saves the page there in both themes and three sizes. */
export async function saveScreenshots(page: Page, name: string) {
  const folder = process.env.FAULTLINE_SCREENSHOTS;
  if (!folder) return;
  for (const [width, height] of [
    [1920, 1080],
    [900, 600],
    [1280, 800],
  ]) {
    await page.setViewportSize({ width, height });
    for (const colorScheme of ['dark', 'light'] as const) {
      await useTheme(page, colorScheme);
      await page.screenshot({ path: join(folder, `${name}-${colorScheme}-${width}.png`) });
    }
  }
}

async function useTheme(page: Page, colorScheme: 'light' | 'dark') {
  await page.emulateMedia({ colorScheme });
  await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
}
