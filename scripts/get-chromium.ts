// Finds the Chromium that the browser tests drive, or gets one, saying what it does.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../src/main/files/paths.ts';
import { findChromium } from '../src/main/hosts/chromium.ts';

const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;

function run(program: string, ...args: string[]): boolean {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return spawnSync(program, args, { env, stdio: ['ignore', 2, 2], timeout: DOWNLOAD_TIMEOUT_MS }).status === 0;
}

/** Ubuntu's package of that name is only a stub for a snap. */
function isRootOnDebian(): boolean {
  const release = '/etc/os-release';
  return process.getuid?.() === 0 && existsSync(release) && /^ID=debian$/m.test(readFileSync(release, 'utf8'));
}

if (!findChromium() && isRootOnDebian()) {
  console.error("No Chromium was found. Installing Debian's chromium and libvulkan1 with apt-get…");
  run('apt-get', 'update', '-qq');
  run('apt-get', 'install', '-qq', '-y', '--no-install-recommends', 'chromium', 'libvulkan1', 'fonts-dejavu-core');
}
if (!findChromium()) {
  console.error("No Chromium was found. Downloading Playwright's…");
  run(
    process.execPath,
    join(packageRoot(), 'node_modules', 'playwright-core', 'cli.js'),
    'install',
    '--no-shell',
    'chromium',
  );
}

const found = findChromium();
if (found) {
  console.error(`Browser tests use ${found.executablePath}.`);
} else {
  console.error('Install Chrome, Chromium or Edge, or set FAULTLINE_CHROMIUM to its path.');
  process.exitCode = 1;
}
