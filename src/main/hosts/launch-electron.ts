import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { execa, type Options } from 'execa';
import { formatCommand } from '../../core/investigation/loops/command-line.ts';
import { packageRoot } from '../files/paths.ts';

const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;
/** A failure later than this is a crash of a working window, not a failed launch. */
const LAUNCH_PERIOD_MS = 30_000;
const STDERR_KEPT = 4000;
/** Electron prints this where the app's code cannot be loaded, and then runs on for ever with no window. */
const LOAD_ERROR = 'App threw an error during load';
/** For the stack that follows that line. */
const LOAD_ERROR_GRACE_MS = 1000;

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
  let binary = electronBinary();
  if (!binary) {
    say('Downloading Electron, once…');
    const { stderr } = await run(process.execPath, [join(folder, 'install.js')], { timeout: DOWNLOAD_TIMEOUT_MS });
    binary = electronBinary();
    if (!binary) return `Electron's binary could not be downloaded: ${stderr.split('\n')[0] || 'timed out'}`;
  }

  const started = Date.now();
  // Editors built on Electron set this in their terminals, and it would start ours as plain Node.
  const env = { ELECTRON_RUN_AS_NODE: undefined };
  const { failure, stderr } = await run(binary, [packageRoot(), ...paths], { env });
  if (!failure) return null;
  const what = Date.now() - started < LAUNCH_PERIOD_MS ? 'failed at launch' : 'crashed';
  const advice = /SUID sandbox|No usable sandbox/.test(stderr) ? sandboxAdvice(binary) : '';
  return [`Electron ${what} (${failure}).`, stderr, advice].filter(Boolean).join('\n');
}

function sandboxAdvice(binary: string): string {
  const helper = formatCommand([join(dirname(binary), 'chrome-sandbox')]);
  return (
    "This system restricts Chromium's sandbox. To get the window, give Electron an AppArmor profile, or run:\n" +
    `  sudo chown root ${helper} && sudo chmod 4755 ${helper}`
  );
}

async function run(
  file: string,
  args: string[],
  options: Pick<Options, 'env' | 'timeout'>,
): Promise<{ failure: string | null; stderr: string }> {
  const child = execa(file, args, {
    ...options,
    stdio: ['ignore', 'ignore', 'pipe'],
    buffer: false,
    reject: false,
    windowsHide: false,
  });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (chunk) => {
    stderr += chunk;
    // Its error box may hold up the handling of a gentler signal.
    if (stderr.includes(LOAD_ERROR)) setTimeout(() => child.kill('SIGKILL'), LOAD_ERROR_GRACE_MS).unref();
    stderr = stderr.slice(-STDERR_KEPT);
  });
  const { failed, exitCode, signal, shortMessage } = await child;
  const failure = signal ?? (exitCode === undefined ? `${shortMessage}` : `exit code ${exitCode}`);
  return { failure: failed ? failure : null, stderr: stderr.trim() };
}
