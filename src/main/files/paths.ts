import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import envPaths from 'env-paths';

/** The folder that holds package.json, from source and from the built output alike. */
export function packageRoot(): string {
  let folder = import.meta.dirname;
  while (!existsSync(join(folder, 'package.json')) && dirname(folder) !== folder) folder = dirname(folder);
  return folder;
}

/** A shipped file. Other programs open these, so a packaged app keeps them outside its archive. */
export function resourcePath(...parts: string[]): string {
  return join(packageRoot().replace(/app\.asar$/, 'app.asar.unpacked'), 'resources', ...parts);
}

/** Where history, the library and saved profiles live. It may not exist yet. */
export function dataFolder(): string {
  return resolve(process.env.FAULTLINE_HOME || envPaths('Faultline', { suffix: '' }).data);
}
