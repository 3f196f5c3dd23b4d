import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { snapshotStore } from '../../src/main/investigation/git/snapshots.ts';
import { addFacts, removeInvestigation } from '../../src/main/investigation/store.ts';
import { CLI } from '../support/fixtures.ts';
import {
  contentsOf,
  faultline,
  folderWith,
  freshHistory,
  git,
  NODE,
  repository,
  SHOP,
  writeFiles,
} from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

/** Every file and folder of a `.git`, with its time. */
function gitFolder(folder: string) {
  const names = ['.', ...readdirSync(join(folder, '.git'), { recursive: true, encoding: 'utf8' })];
  return names.map((name) => [name, statSync(join(folder, '.git', name)).mtimeMs]);
}

test('no step touches the repository, and no copy of credentials or weights is kept', async () => {
  const history = freshHistory();
  const { folder, hashes } = SHOP.create();
  git(folder, 'tag', 'v1', hashes[0]);
  git(folder, 'config', 'core.splitIndex', 'true');
  writeFiles(folder, { '.env': 'CLIENT=first-client\n', 'shard.bin': '\0weights', 'draft.js': '// a draft\n' });
  const before = gitFolder(folder);
  const { id, act } = await open({ loop: loopIn(folder, 'check.js', 'prices.txt') });
  await act({ type: 'minimise' });
  await act({ type: 'bisect', range: { over: 'commits', good: 'v1', bad: 'HEAD' } });
  writeFiles(folder, { ...SHOP.FIXED, '.env': 'CLIENT=second-client\n' });
  const fix = await act({ type: 'fix', description: 'Sum from the first price' });
  expect(fix).toMatchObject({ files: ['.env', 'total.js'], diff: expect.not.stringContaining('client') });
  // The test's copy has the untracked files, and the tags.
  const test = `grep -q second .env && git describe --tags && "${NODE}" check.js prices.txt`;
  expect(await act({ type: 'guard', test, fixFiles: ['total.js'] })).toMatchObject({
    withoutFix: { verdict: 'red', onSymptom: true },
    withFix: { verdict: 'green' },
  });
  await expect(act({ type: 'guard', fixFiles: ['.env'] })).rejects.toMatchObject({ code: 'cannot-guard' });
  await act({ type: 'close', suite: null });
  expect(gitFolder(folder)).toEqual(before);

  const store = snapshotStore(history, id);
  const kept = Object.values(contentsOf(store)).map((object) => inflateSync(Buffer.from(object, 'latin1')));
  expect(kept.join()).toContain('a draft');
  expect(kept.join()).not.toMatch(/-client|weights/);
  removeInvestigation(history, id);
  expect(existsSync(store)).toBe(false);
});

test("a snapshot that an older release put in the repository still gives the fix's diff and its guard", async () => {
  const history = freshHistory();
  const { folder } = SHOP.create();
  const { id, now, act, skipTo } = await open({ loop: loopIn(folder, 'check.js', 'prices.txt') });
  git(writeFiles(folder, { 'total.js': 'exports.total = () => 1;\n' }), 'add', '.');
  const evidence = { ...now().baseline!, tree: git(folder, 'write-tree'), written: undefined };
  git(folder, 'reset', '-q');
  addFacts(history, id, [{ type: 'ran', evidence, changed: [] }]);
  await skipTo('minimise', 'hypothesise', 'probe');
  writeFiles(folder, SHOP.FIXED);
  expect((await act({ type: 'fix', description: 'Sum' })).diff).toContain('-exports.total = () => 1;');
  expect(await act({ type: 'guard' })).toMatchObject({ withoutFix: { verdict: 'red' }, withFix: { verdict: 'green' } });
});

test.skipIf(process.platform === 'win32')('what a killed bisect leaves is removed by the next loop', async () => {
  freshHistory();
  const { folder, hashes } = repository([{ 'a.txt': '0' }, { 'a.txt': '1' }]);
  const temporary = folderWith();
  vi.stubEnv('TMPDIR', temporary);
  onTestFinished(() => void vi.unstubAllEnvs());
  const scratch = () => readdirSync(temporary).filter((name) => name.startsWith('faultline-'));
  const before = gitFolder(folder);
  const words = ['bisect', '--good', hashes[0], '--', NODE, '-e', "process.kill(process.ppid, 'SIGKILL')"];
  await once(spawn(NODE, [CLI, ...words], { cwd: folder }), 'exit');
  expect([scratch().length > 0, gitFolder(folder)]).toEqual([true, before]);
  faultline(folder, 'loop', '--', 'exit 0');
  expect(scratch()).toEqual([]);
});

test('a file that only failing runs write is no part of a probe or a fix', async () => {
  freshHistory();
  const source = `if (!process.env.CACHE) { require('fs').writeFileSync('crash.log', String(Math.random())); process.exit(1); }`;
  const { folder } = repository([{ 'run.js': source }]);
  const { act, now, skipTo } = await open({ loop: loopIn(folder, 'run.js') });
  await skipTo('minimise', 'hypothesise');
  const probe = { env: { CACHE: 'off' } };
  await act({ type: 'hypothesis', hypothesis: { statement: 'The cache', prediction: 'Green.', probe } });
  expect((await act({ type: 'probe', hypothesis: 1 })).changed).toEqual(['the variable CACHE']);
  expect(await act({ type: 'fix', description: 'No cache', variation: probe })).toMatchObject({
    files: [],
    shortfall: null,
  });
  expect(now().cause.file).toBeUndefined();
});
