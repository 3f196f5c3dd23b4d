// @ts-check
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const LEAST_NODE = 24;
const NO_ANSWER = 2;

export const isNodeRecent = Number.parseInt(process.versions.node) >= LEAST_NODE;

/**
 * The binary of the optional `node` package; null where npm left that out or its install script did not run.
 * @returns {string | null}
 */
export function pinnedNode() {
  const folders = createRequire(import.meta.url).resolve.paths('node/package.json') ?? [];
  const name = process.platform === 'win32' ? 'node.exe' : 'node';
  return folders.map((folder) => join(folder, 'node', 'bin', name)).find(existsSync) ?? null;
}

/**
 * The pinned Node, or else this one. Exits where neither can run Faultline.
 * @returns {string}
 */
export function requireRecentNode() {
  const node = pinnedNode() ?? (isNodeRecent ? process.execPath : null);
  if (node) return node;
  console.error(
    `faultline: this is Node ${process.versions.node}. Install Node ${LEAST_NODE} or later, and try again.\n` +
      'The Node that comes with Faultline is missing: there is none for this system, or npm was told to skip ' +
      'optional packages or install scripts.',
  );
  process.exit(NO_ANSWER);
}
