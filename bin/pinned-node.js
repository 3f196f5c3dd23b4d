// @ts-check
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/**
 * The binary of the `node` package; null where that is missing or its install script did not run.
 * @returns {string | null}
 */
export function pinnedNode() {
  const folders = createRequire(import.meta.url).resolve.paths('node/package.json') ?? [];
  const name = process.platform === 'win32' ? 'node.exe' : 'node';
  return folders.map((folder) => join(folder, 'node', 'bin', name)).find(existsSync) ?? null;
}
