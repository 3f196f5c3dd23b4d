import { join } from 'node:path';
import { _electron } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { electronBinary, hasDisplay } from '../../src/main/hosts/launch-electron.ts';
import { expectPage } from '../support/browser.ts';
import { ensureBuilt } from '../support/build.ts';
import { ROOT, temporaryFolder } from '../support/fixtures.ts';

/** Where `npm run dist` leaves the app that it puts in the installer. */
const PACKED_APPS: Partial<Record<NodeJS.Platform, string>> = {
  linux: 'linux-unpacked/faultline',
  win32: 'win-unpacked/Faultline.exe',
  darwin: `${process.arch === 'arm64' ? 'mac-arm64' : 'mac'}/Faultline.app/Contents/MacOS/Faultline`,
};

const isPacked = process.env.FAULTLINE_REQUIRE_ELECTRON === 'packed';
const canRun = electronBinary() !== null && hasDisplay();

test.runIf(canRun || process.env.FAULTLINE_REQUIRE_ELECTRON)(
  'the real Electron window takes the demo from red to green (needs its binary and a display)',
  async () => {
    expect(canRun).toBe(true);
    ensureBuilt();
    const app = await _electron.launch({
      executablePath: isPacked ? join(ROOT, 'dist', PACKED_APPS[process.platform]!) : electronBinary()!,
      args: isPacked ? [] : [ROOT],
      env: { ...(process.env as Record<string, string>), FAULTLINE_HOME: temporaryFolder() },
      // Playwright would switch it off, and users start with it on. Chromium has none for root.
      chromiumSandbox: process.getuid?.() !== 0,
    });
    onTestFinished(() => app.close());
    const page = await app.firstWindow();

    await page.getByRole('button', { name: 'Try the demo' }).click();
    await expectPage(page.getByRole('region', { name: 'Verdict' })).toContainText('Diverged');
    await page.getByRole('button', { name: 'Apply the fix and run again' }).click();
    await expectPage(page.getByRole('region', { name: 'Verdict' })).toContainText('Match');
    expect(await page.evaluate('[typeof require, typeof process, isSecureContext]')).toEqual([
      'undefined',
      'undefined',
      true,
    ]);
  },
);
