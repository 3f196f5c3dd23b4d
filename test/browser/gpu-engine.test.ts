import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { build } from 'vite';
import { beforeAll, expect, test } from 'vitest';
import { launchChromium } from '../../src/main/hosts/chromium.ts';
import { FAMILIES, modelPath, ROOT, tracePath } from '../support/fixtures.ts';

let page: Page;

beforeAll(async () => {
  const lib = { entry: join(ROOT, 'test', 'support', 'gpu-page.ts'), name: 'gpuPage', formats: ['iife' as const] };
  const [{ output }] = (await build({ configFile: false, logLevel: 'error', build: { lib, write: false } })) as any;
  const { context } = await launchChromium();
  [page] = context.pages();
  // Playwright answers every request itself. WebGPU needs a secure origin, which localhost is.
  await page.route('**/*', (route) => {
    const [, family, kind, name] = new URL(route.request().url()).pathname.split('/');
    if (!kind) return route.fulfill({ contentType: 'text/html', body: '<!doctype html>' });
    return route.fulfill({ path: kind === 'trace' ? tracePath(family) : join(modelPath(family), name) });
  });
  await page.goto('http://localhost/');
  await page.addScriptTag({ content: output[0].code });
  return () => context.close();
});

test.each(FAMILIES)('%s in Chromium is within 1e-4 of Transformers at every boundary and row', async (family) => {
  const { worst, tokens, traceTokens, decodeSteps } = await page.evaluate(
    (args) => (globalThis as any).gpuPage.compareWithTrace(...args),
    [family, readdirSync(modelPath(family))],
  );
  expect(tokens).toEqual(traceTokens);
  expect(decodeSteps).toBeGreaterThan(0);
  expect(worst.error, JSON.stringify(worst)).toBeLessThan(1e-4);
});
