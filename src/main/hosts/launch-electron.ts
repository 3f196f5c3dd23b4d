import { spawn, type SpawnOptions } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { packageRoot } from '../files/paths.ts';

const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;
/** A failure later than this is a crash of a working window, not a failed launch. */
const LAUNCH_PERIOD_MS = 30_000;
const STDERR_KEPT = 4000;

const SANDBOX_ADVICE =
  "This system restricts Chromium's sandbox. Make chrome-sandbox, beside Electron's binary, root's with mode 4755, " +
  'or give Electron an AppArmor profile.';

export function hasDisplay(): boolean {
  const { DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  if (process.platform === 'darwin' || process.platform === 'win32') return !SSH_CONNECTION;
  return Boolean(DISPLAY || WAYLAND_DISPLAY);
}

function electronPackage(): string | null {
  try {
    return dirname(createRequire(join(packageRoot(), 'package.json')).resolve('electron/package.json'));
  } catch {
    return null;
  }
}

/** Null until it has been downloaded. Importing the `electron` package instead would start that download. */
export function electronBinary(): string | null {
  const folder = electronPackage();
  if (!folder) return null;
  const pathFile = join(folder, 'path.txt');
  const name = existsSync(pathFile) ? readFileSync(pathFile, 'utf8') : 'electron';
  const binary = join(process.env.ELECTRON_OVERRIDE_DIST_PATH ?? join(folder, 'dist'), name);
  return existsSync(binary) ? binary : null;
}

/** Runs the window until it is closed. Returns why it could not be opened, or null where it was. */
export async function runElectron(paths: string[], say: (line: string) => void): Promise<string | null> {
  const folder = electronPackage();
  if (!folder) return 'The package "electron" is not installed.';
  if (!electronBinary()) {
    say('Downloading Electron, once…');
    const { stderr } = await run(process.execPath, [join(folder, 'install.js')], { timeout: DOWNLOAD_TIMEOUT_MS });
    if (!electronBinary()) return `Electron's binary could not be downloaded: ${stderr.split('\n')[0] || 'timed out'}`;
  }

  const started = Date.now();
  // Editors built on Electron set this in their terminals, and it would start ours as plain Node.
  const env = { ...process.env, ELECTRON_RUN_AS_NODE: undefined };
  const { failure, stderr } = await run(electronBinary() as string, [packageRoot(), ...paths], { env });
  if (!failure) return null;
  const what = Date.now() - started < LAUNCH_PERIOD_MS ? 'failed at launch' : 'crashed';
  return [`Electron ${what} (${failure}).`, stderr, /SUID sandbox|No usable sandbox/.test(stderr) && SANDBOX_ADVICE]
    .filter(Boolean)
    .join('\n');
}

function run(file: string, args: string[], options: SpawnOptions): Promise<{ failure: string | null; stderr: string }> {
  return new Promise((resolve) => {
    const child = spawn(file, args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
    let stderr = '';
    child.stderr.on('data', (chunk) => (stderr = (stderr + chunk).slice(-STDERR_KEPT)));
    child.on('error', (error) => resolve({ failure: error.message, stderr }));
    child.on('close', (code, signal) => {
      resolve({ failure: code === 0 ? null : (signal ?? `exit code ${code}`), stderr: stderr.trim() });
    });
  });
}
