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

/**
 * What a new thread or process loads: `source` in `src` where we run from there, else `built` in `out/main`. The tests
 * set FAULTLINE_USE_BUILD, since loading the source takes each of them a second more.
 */
export function entryPoint(source: string, built: string): string {
  const isSource = import.meta.filename.endsWith('.ts') && !process.env.FAULTLINE_USE_BUILD;
  return isSource ? join(packageRoot(), 'src', source) : join(packageRoot(), 'out', 'main', built);
}
