import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

const built = new Set<string>();

/** Brings `out/` up to date. It costs a moment where it already is, as under `npm test`. */
export function ensureBuilt(...parts: ('main' | 'preload' | 'renderer')[]) {
  if (built.has(parts.join())) return;
  execFileSync(process.execPath, [join(import.meta.dirname, '../../scripts/build.js'), ...parts], { stdio: 'pipe' });
  built.add(parts.join());
}

/** Vitest's global setup. Threads and spawned commands then load the build, which is a second quicker than the source. */
export function setup() {
  ensureBuilt('main');
  process.env.FAULTLINE_USE_BUILD = '1';
}
