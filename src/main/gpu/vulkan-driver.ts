// Which Vulkan driver Dawn should load. Only Linux needs telling: macOS has Metal, and Windows has WARP.
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const SWIFTSHADER_MANIFEST = 'vk_swiftshader_icd.json';
const BROWSER_FOLDERS = [
  '/usr/lib/chromium',
  '/usr/lib64/chromium-browser',
  '/usr/lib/chromium-browser',
  '/opt/google/chrome',
  '/opt/microsoft/msedge',
];
const BROWSER_COMMANDS = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder).map((name) => join(folder, name));
  } catch {
    return [];
  }
}

/** False only where there is surely none. Asking Dawn instead loads every installed driver, which takes long. */
export function mayHaveGpu(): boolean {
  if (process.platform !== 'linux') return true;
  const otherDevices = ['/dev/nvidiactl', '/dev/dxg', '/dev/mali0', '/dev/nvgpu', '/dev/kgsl-3d0'];
  return (
    entriesOf('/dev/dri').some((path) => path.includes('renderD')) || otherDevices.some((path) => existsSync(path))
  );
}

export function isDriverChosen(): boolean {
  return Boolean(process.env.VK_ICD_FILENAMES || process.env.VK_DRIVER_FILES);
}

/** The manifest of the software driver that every Chromium ships with. */
export function findSwiftShader(): string | null {
  const commands = (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => BROWSER_COMMANDS.map((command) => join(folder, command)));
  const playwright = process.env.PLAYWRIGHT_BROWSERS_PATH || join(homedir(), '.cache', 'ms-playwright');
  const folders = [
    ...BROWSER_FOLDERS,
    ...commands.filter((path) => existsSync(path)).map((path) => dirname(realpathSync(path))),
    ...entriesOf(playwright).flatMap(entriesOf),
  ];
  return folders.map((folder) => join(folder, SWIFTSHADER_MANIFEST)).find((path) => existsSync(path)) ?? null;
}
