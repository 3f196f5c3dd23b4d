#!/usr/bin/env node
// @ts-check
// Runs the CLI on the Node that this package pins, where the user's own is older: SQLite's addon crashes on Node 20.
import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { isNodeRecent, requireRecentNode } from './pinned-node.js';

const NO_ANSWER = 2;
const RELAUNCHED = 'FAULTLINE_RELAUNCHED';

if (isNodeRecent) {
  if (process.env[RELAUNCHED]) endWithLauncher();
  (await import('node:module')).enableCompileCache();
  await import(new URL('../out/main/cli.js', import.meta.url).href);
} else {
  relaunch(requireRecentNode());
}

/** @param {string} node */
function relaunch(node) {
  const child = spawn(node, [fileURLToPath(import.meta.url), ...process.argv.slice(2)], {
    stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
    env: { ...process.env, [RELAUNCHED]: '1' },
  });
  // A terminal sends Ctrl-C to the child as well, and a second one would cut its clean-up short.
  process.on('SIGINT', () => process.stdin.isTTY || child.kill('SIGINT'));
  process.on('SIGTERM', () => child.kill());
  child.on('error', (error) => {
    console.error(`faultline: ${node} did not start: ${error.message}`);
    process.exit(NO_ANSWER);
  });
  child.on('exit', (code) => process.exit(code ?? NO_ANSWER));
}

/** A launcher that is killed can pass no signal on, but its channel closes. */
function endWithLauncher() {
  Reflect.deleteProperty(process.env, RELAUNCHED);
  const end = () => process.kill(process.pid, 'SIGTERM');
  if (!process.connected) end();
  process.once('disconnect', end);
  process.channel?.unref();
}
