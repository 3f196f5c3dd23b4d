// @ts-check
// Builds the parts whose sources have changed: `node scripts/build.js [main] [preload] [renderer]`. Default: all of them.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import buildSimd from './build-simd.js';

const ROOT = join(import.meta.dirname, '..');
const SHARED_SOURCES = ['src/core', 'simd', 'kernels', 'package.json', 'package-lock.json', 'electron.vite.config.ts'];
/** @type {Record<string, string[]>} */
const SOURCES = { main: ['src/main', 'src/cli'], preload: ['src/preload'], renderer: ['src/renderer'] };

/** @param {string} part */
function fingerprint(part) {
  const hash = createHash('sha256');
  for (const source of [...SHARED_SOURCES, ...SOURCES[part]].map((path) => join(ROOT, path))) {
    const names = statSync(source).isDirectory() ? readdirSync(source, { recursive: true, encoding: 'utf8' }) : [''];
    for (const path of names.sort().map((name) => join(source, name))) {
      if (statSync(path).isFile()) hash.update(path.slice(ROOT.length)).update(readFileSync(path));
    }
  }
  return hash.digest('hex');
}

/** @param {string} part */
const stampPath = (part) => join(ROOT, 'out', part, '.fingerprint');

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES);
const stale = wanted
  .map((part) => ({ part, stamp: fingerprint(part) }))
  .filter(({ part, stamp }) => !existsSync(stampPath(part)) || readFileSync(stampPath(part), 'utf8') !== stamp);

if (stale.length > 0) {
  const parts = stale.map(({ part }) => part);
  console.error(`Building ${parts.join(', ')}…`);
  await buildSimd();
  const builder = join(ROOT, 'node_modules', 'electron-vite', 'bin', 'electron-vite.js');
  const { status } = spawnSync(process.execPath, [builder, 'build', '--logLevel', 'warn', '--ignoreConfigWarning'], {
    cwd: ROOT,
    env: { ...process.env, NODE_ENV: 'production', FAULTLINE_BUILD_PARTS: parts.join(',') },
    // Stdout stays free for a command that follows.
    stdio: ['ignore', 2, 2],
  });
  if (status !== 0) process.exit(status ?? 1);
  for (const { part, stamp } of stale) {
    mkdirSync(join(ROOT, 'out', part), { recursive: true });
    writeFileSync(stampPath(part), stamp);
  }
}
