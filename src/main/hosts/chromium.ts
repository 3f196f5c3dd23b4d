import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium, type BrowserContext } from 'playwright-core';
import { FaultlineError } from '../../core/errors.ts';
import { webgpuSwitches } from './webgpu-switches.ts';

interface BrowserChoice {
  /** Which to prefer. `chrome` and `chromium` accept each other; Edge is the last resort of both. */
  channel?: string;
  executablePath?: string;
}

interface FoundBrowser {
  executablePath: string;
  /** What was found: `chrome`, `chromium`, `msedge`, or `custom` for a given path. */
  channel: string;
}

interface LaunchOptions extends BrowserChoice {
  /** Keeps OPFS and other storage between launches. Default: a temporary profile. */
  profileFolder?: string;
  headless?: boolean;
  browserArgs?: string[];
}

function candidates(): Record<string, string[]> {
  const { PATH = '', PROGRAMFILES, LOCALAPPDATA, 'PROGRAMFILES(X86)': programFiles32 } = process.env;
  const onPath = (...names: string[]): string[] =>
    names.flatMap((name) => PATH.split(delimiter).flatMap((folder) => (folder ? [join(folder, name)] : [])));
  const onWindows = (path: string): string[] =>
    [PROGRAMFILES, programFiles32, LOCALAPPDATA].flatMap((folder) => (folder ? [join(folder, path)] : []));
  const onMac = (name: string): string => `/Applications/${name}.app/Contents/MacOS/${name}`;
  return {
    chrome: [
      ...onPath('google-chrome-stable', 'google-chrome'),
      ...onWindows('Google/Chrome/Application/chrome.exe'),
      onMac('Google Chrome'),
    ],
    chromium: [chromium.executablePath(), ...onPath('chromium', 'chromium-browser'), onMac('Chromium')],
    msedge: [
      ...onPath('microsoft-edge'),
      ...onWindows('Microsoft/Edge/Application/msedge.exe'),
      onMac('Microsoft Edge'),
    ],
  };
}

/** Null where the machine has none. `FAULTLINE_CHROMIUM` names one that is somewhere unusual. */
export function findChromium({ channel = 'chromium', executablePath }: BrowserChoice = {}): FoundBrowser | null {
  const given = executablePath ?? process.env.FAULTLINE_CHROMIUM;
  if (given && existsSync(given)) return { executablePath: given, channel: 'custom' };
  if (given) throw new FaultlineError('no-browser', `There is no browser at ${given}. Check the path.`);
  const paths = candidates();
  if (!Object.hasOwn(paths, channel)) {
    const known = Object.keys(paths).join(', ');
    throw new FaultlineError('no-browser', `Unknown browser channel "${channel}". Use one of: ${known}.`);
  }
  for (const name of channel === 'msedge' ? [channel] : [channel, ...Object.keys(paths)]) {
    const path = paths[name].find((candidate) => existsSync(candidate));
    if (path) return { executablePath: path, channel: name };
  }
  return null;
}

export function requireChromium(options: BrowserChoice = {}): FoundBrowser {
  const found = findChromium(options);
  if (!found) {
    throw new FaultlineError(
      'no-browser',
      'No Chrome, Chromium or Edge was found. Install one, run "npx playwright-core install chromium", ' +
        'or set FAULTLINE_CHROMIUM to its path.',
    );
  }
  return found;
}

/** Starts Chromium with WebGPU on. Closing the context ends the browser. */
export async function launchChromium(options: LaunchOptions = {}): Promise<FoundBrowser & { context: BrowserContext }> {
  const found = requireChromium(options);
  const { profileFolder = '', headless = true, browserArgs = [] } = options;
  const switches = webgpuSwitches({ hasWindow: !headless }).map((parts) => `--${parts.join('=')}`);
  const context = await chromium.launchPersistentContext(profileFolder, {
    executablePath: found.executablePath,
    headless,
    args: [...switches, ...browserArgs],
    // Ctrl-C cancels the running command, which then closes the browser itself.
    handleSIGINT: false,
  });
  return { ...found, context };
}
