import { join } from 'node:path';
import { AxeBuilder } from '@axe-core/playwright';
import { expect as playwrightExpect } from '@playwright/test';
import type { Page } from 'playwright-core';
import { expect, onTestFinished, vi } from 'vitest';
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
/** The page is left in the last. */
const THEMES = ['dark', 'light'] as const;
const USUAL_SIZE = { width: 1280, height: 800 };
const SMALLEST_SIZE = { width: 900, height: 600 };
const TALLEST = 2000;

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
  await page.setViewportSize(USUAL_SIZE);
  await page.goto(`${host.url}#/${route}`);
  await page.getByRole('main').waitFor();
  return { page, host, home, consoleProblems, close };
}

/** What axe rates serious or critical, in the light theme and in the dark. */
export async function accessibilityProblems(page: Page) {
  const problems: string[] = [];
  for (const theme of THEMES) {
    await useTheme(page, theme);
    // A theme should change only the colours, so the other rules run twice only in a review of the screenshots.
    const isWhole = theme === 'light' || Boolean(process.env.FAULTLINE_SCREENSHOTS);
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] });
    const { violations } = await (isWhole ? axe : axe.withRules(COLOUR_RULES)).analyze();
    for (const { id, impact, nodes } of violations) {
      if (impact !== 'serious' && impact !== 'critical') continue;
      problems.push(...nodes.map((node) => `${theme}: ${id}: ${node.html.slice(0, 160)}`));
    }
  }
  return problems;
}

/**
 * Where `FAULTLINE_SCREENSHOTS` names a folder, saves the page there in both themes: in the smallest window, and in one
 * so tall that the view does not scroll. There it must have no `accessibilityProblems`.
 */
export async function saveScreenshots(page: Page, name: string) {
  const folder = process.env.FAULTLINE_SCREENSHOTS;
  if (!folder) return;
  const before = page.viewportSize() ?? USUAL_SIZE;
  const save = async (size: typeof USUAL_SIZE) => {
    await page.setViewportSize(size);
    for (const theme of THEMES) {
      await useTheme(page, theme);
      await page.screenshot({ path: join(folder, `${name}-${theme}-${size.width}.png`) });
    }
  };
  await save(SMALLEST_SIZE);
  await page.setViewportSize(USUAL_SIZE);
  await drawn(page);
  const outOfSight = await page
    .locator('body:not(:has([role=dialog])) main [role=group][tabindex]')
    .evaluateAll((areas) => Math.max(0, ...areas.map((area) => area.scrollHeight - area.clientHeight)));
  await save({ ...USUAL_SIZE, height: Math.min(TALLEST, USUAL_SIZE.height + outOfSight) });
  expect.soft(await accessibilityProblems(page), name).toEqual([]);
  await page.setViewportSize(before);
  await drawn(page);
}

async function useTheme(page: Page, colorScheme: (typeof THEMES)[number]) {
  await page.emulateMedia({ colorScheme });
  await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
  await drawn(page);
}

function drawn(page: Page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}
