// @ts-check
// Makes a checkout ready, doing only what is not done yet: installs, builds and, with --browser, gets a Chromium.
// It runs on Node 20 with nothing installed. Other arguments name the parts to build, and --no-build leaves them all.
// All it prints goes to stderr.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { pinnedNode, requireRecentNode } from '../bin/pinned-node.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const STAMP = join(ROOT, 'node_modules', '.installed-lock');

/**
 * @param {string} what
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnSyncOptions} options
 */
function run(what, program, args, options = {}) {
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: ['ignore', 2, 2], ...options });
  if (status === 0) return;
  console.error(`Faultline could not ${what}: ${error?.message ?? 'see the messages above.'}`);
  process.exit(1);
}

function install() {
  const lock = createHash('sha256')
    .update(readFileSync(join(ROOT, 'package-lock.json')))
    .digest('hex');
  const { devDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const isComplete = Object.keys(devDependencies).every((name) => existsSync(join(ROOT, 'node_modules', name)));
  // As `prepare`, this runs at the end of an install: of ours below, or of the user's own.
  const justInstalled =
    process.env.npm_lifecycle_event === 'prepare' && /^(ci|install)$/.test(process.env.npm_command ?? '');
  const isCurrent = existsSync(STAMP) && readFileSync(STAMP, 'utf8') === lock;
  if (!isComplete || !(justInstalled || isCurrent)) {
    console.error('Installing dependencies; the first time, this takes a minute or two…');
    // .npmrc silences npm, and a global install from git would pass its own --global on.
    const flags = '--no-save --include=dev --no-global --no-dry-run --loglevel=error --no-audit --no-fund';
    const env = { ...process.env, FAULTLINE_INSTALLING: '1' };
    run('install its dependencies', `npm install ${flags}`, [], { shell: true, env });
    // npm leaves out optional packages that ask for a newer Node than its own, the bundler's addon among them.
    const [node, npm] = [pinnedNode(), process.env.npm_execpath];
    if (node && npm && node !== process.execPath) {
      run('install its dependencies', node, [npm, 'install', ...flags.split(' ')], { env });
    }
  }
  writeFileSync(STAMP, lock);
}

if (!process.env.FAULTLINE_INSTALLING) {
  install();
  const node = requireRecentNode();
  const parts = process.argv.slice(2).filter((argument) => !argument.startsWith('-'));
  if (!process.argv.includes('--no-build')) run('build', node, [join(ROOT, 'scripts', 'build.js'), ...parts]);
  if (process.argv.includes('--browser')) run('get a Chromium', node, [join(ROOT, 'scripts', 'get-chromium.ts')]);
}
