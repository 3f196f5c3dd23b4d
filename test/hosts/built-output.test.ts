import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { dirname, join } from 'node:path';
import { runInNewContext } from 'node:vm';
import ts from 'typescript';
import { beforeAll, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { ensureBuilt } from '../support/build.ts';
import { fakeElectron } from '../support/fake-electron.ts';
import { ROOT } from '../support/fixtures.ts';

const OUT = join(ROOT, 'out');

beforeAll(() => ensureBuilt());

/** The packages that a built entry can come to import, through any of its chunks. */
function packagesOf(file: string, seen = new Set<string>()): string[] {
  if (seen.has(file)) return [];
  seen.add(file);
  return ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.flatMap(({ fileName }) => {
    if (fileName.startsWith('.')) return packagesOf(join(dirname(file), fileName), seen);
    return isBuiltin(fileName) ? [] : [/^(@[^/]+\/)?[^/]+/.exec(fileName)![0]];
  });
}

test('the preload is one CommonJS file that needs only what a sandbox gives', () => {
  expect(readdirSync(join(OUT, 'preload')).filter((name) => !name.startsWith('.'))).toEqual(['bridge.cjs']);
  const electron = fakeElectron().module;
  const require = (name: string) => (name === 'electron' ? electron : expect.fail(`The sandbox has no ${name}.`));
  runInNewContext(readFileSync(join(OUT, 'preload', 'bridge.cjs'), 'utf8'), { require, exports: {} });
  const [name, bridge] = electron.contextBridge.exposeInMainWorld.mock.calls[0];
  expect([name, ...Object.keys(bridge)]).toEqual(['faultline', 'send', 'listen', 'pathOf']);
});

test.each(['cli.js', 'job-worker.js', 'electron.js'])(
  '%s imports only packages that are installed with it',
  (entry) => {
    const installed = [...Object.keys(manifest.dependencies), ...(entry === 'electron.js' ? ['electron'] : [])];
    expect(packagesOf(join(OUT, 'main', entry)).filter((name) => !installed.includes(name))).toEqual([]);
  },
);

test('the page has no inline script, and names only files that were built', () => {
  const html = readFileSync(join(OUT, 'renderer', 'index.html'), 'utf8');
  const links = [...html.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, link]) => link);
  expect(html).not.toMatch(/<script(?![^>]*\bsrc=)/);
  expect(links.length).toBeGreaterThan(1);
  expect(links.filter((link) => !link.startsWith('./') || !existsSync(join(OUT, 'renderer', link)))).toEqual([]);
});
