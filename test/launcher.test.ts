import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { ROOT, temporaryFolder } from './support/fixtures.ts';

const AS_NODE_20 = `data:text/javascript,Object.defineProperty(process.versions, 'node', { value: '20.19.0' })`;

/** The launcher, installed without the `node` package, over a command that prints its arguments. */
function installed() {
  const root = temporaryFolder();
  cpSync(join(ROOT, 'bin'), join(root, 'bin'), { recursive: true });
  mkdirSync(join(root, 'out', 'main'), { recursive: true });
  writeFileSync(join(root, 'package.json'), '{"type": "module"}');
  writeFileSync(
    join(root, 'out', 'main', 'cli.js'),
    'console.log(process.argv.slice(2).join()); process.exitCode = 1;',
  );
  return root;
}

function launch(root: string, ...flags: string[]) {
  const args = [...flags, join(root, 'bin', 'faultline.js'), 'check', 'my model'];
  return spawnSync(process.execPath, args, { encoding: 'utf8', env: { ...process.env, NODE_PATH: '' } });
}

test('an install does not depend on the node package, which some systems lack', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  expect(packages['node_modules/node'].optional).toBe(true);
  expect(launch(installed())).toMatchObject({ status: 1, stdout: 'check,my model\n' });
});

test('without it, an older Node is told what to do', () => {
  const stderr = expect.stringContaining('this is Node 20.19.0. Install Node 24 or later');
  expect(launch(installed(), '--import', AS_NODE_20)).toMatchObject({ status: 2, stdout: '', stderr });
});

function installedWithNode() {
  const root = installed();
  mkdirSync(join(root, 'node_modules', 'node', 'bin'), { recursive: true });
  symlinkSync(process.execPath, join(root, 'node_modules', 'node', 'bin', 'node'));
  return root;
}

test.skipIf(process.platform === 'win32')('with it, an older Node hands the command over', () => {
  expect(launch(installedWithNode(), '--import', AS_NODE_20)).toMatchObject({ status: 1, stdout: 'check,my model\n' });
});

test.skipIf(process.platform === 'win32')('the work ends when the launcher is killed', async () => {
  const root = installedWithNode();
  const work = "console.error('started'); setTimeout(() => console.log('replaced the model'), 10_000);";
  writeFileSync(join(root, 'out', 'main', 'cli.js'), work);
  const launcher = spawn(process.execPath, ['--import', AS_NODE_20, join(root, 'bin', 'faultline.js')]);
  const output = text(launcher.stdout);
  await once(launcher.stderr, 'data');
  launcher.kill('SIGKILL');
  expect(await output).toBe('');
});
