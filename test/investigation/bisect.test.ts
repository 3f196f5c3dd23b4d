import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../src/core/compute/random.ts';
import { bisect } from '../../src/core/investigation/tools/bisect.ts';
import { runBisect } from '../../src/main/investigation/bisect.ts';
import {
  contentsOf,
  faultline,
  folderWith,
  freshHistory,
  git,
  NODE,
  repository,
  writeFiles,
} from '../support/investigation.ts';

/** Revisions 0 to 199 in a line, of which those from `firstBad` fail at this rate. */
function line(firstBad: number, rate: number, seed: number, skipped: number[] = []) {
  const random = seededRandom(seed);
  return {
    good: '0',
    bad: '199',
    async suspects(bad: string, goods: readonly string[]) {
      const from = Math.max(...goods.map(Number)) + 1;
      const all = Array.from({ length: Number(bad) - from + 1 }, (_, index) => from + index);
      const middle = (from + Number(bad) - 1) / 2;
      return all.sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle)).map(String);
    },
    parents: async (revision: string) => [String(Number(revision) - 1)],
    async attempt(revision: string) {
      if (skipped.includes(Number(revision))) return 'skip' as const;
      return Number(revision) >= firstBad && random() < rate ? ('red' as const) : ('green' as const);
    },
  };
}

describe('the search', () => {
  test.each([1, 0.9, 0.6, 0.3])('finds every position of a bug that shows at a rate of %d', async (rate) => {
    const wrong = [];
    for (let firstBad = 1; firstBad < 200; firstBad++) {
      if ((await bisect(line(firstBad, rate, 1000 * firstBad))).firstBad !== String(firstBad)) wrong.push(firstBad);
    }
    expect(wrong).toEqual([]);
  });

  test('goes round skipped revisions, and says so where they hide the answer', async () => {
    expect((await bisect(line(120, 1, 1, [99, 100, 101, 125]))).firstBad).toBe('120');
    const hidden = await bisect(line(120, 1, 1, [118, 119]));
    expect([hidden.firstBad, hidden.suspects.toSorted()]).toEqual([null, ['118', '119', '120']]);
  });

  test('refuses ends that are not what they are said to be', async () => {
    await expect(bisect(line(0, 1, 1))).rejects.toMatchObject({ code: 'good-revision-fails' });
    await expect(bisect(line(500, 1, 1))).rejects.toMatchObject({ code: 'bad-revision-passes' });
  });
});

describe('over 200 commits', () => {
  function dirtyRepository() {
    const commits = Array.from({ length: 200 }, (_, index) => ({
      'value.txt': index < 137 ? 'good' : 'bad',
      'count.txt': `${index}`,
    }));
    const { folder, hashes } = repository([{ ...commits[0], '.gitignore': 'ignored.txt' }, ...commits.slice(1)]);
    git(writeFiles(folder, { 'count.txt': 'stashed' }), 'stash', '-q');
    git(writeFiles(folder, { 'count.txt': 'staged' }), 'add', 'count.txt');
    writeFiles(folder, { 'value.txt': 'good', 'count.txt': 'edited', 'untracked.txt': 'new', 'ignored.txt': 'kept' });
    return { folder, hashes };
  }
  const IS_BAD =
    "const fs = require('fs'); fs.writeFileSync('untracked.txt', 'litter'); const isBad = fs.readFileSync('value.txt', 'utf8') === 'bad';";

  test('faultline bisect finds the commit, and leaves every byte of a dirty checkout and its .git as it was', () => {
    freshHistory();
    const { folder, hashes } = dirtyRepository();
    writeFiles(folder, {
      'repro.js': `${IS_BAD} process.exit(fs.readFileSync('count.txt', 'utf8') === '99' ? 125 : Number(isBad));`,
    });
    const before = contentsOf(folder);
    const reply = faultline(
      folderWith(),
      'bisect',
      '--repo',
      folder,
      '--good',
      hashes[0],
      '--bad',
      'main',
      '--',
      NODE,
      'repro.js',
    );
    expect(reply).toMatchObject({
      status: 0,
      result: { firstBad: hashes[137], flaky: false, commit: { subject: 'Change 137' } },
    });
    expect(contentsOf(folder)).toEqual(before);
  });

  test('so it does with a loop that fails three times in ten', async () => {
    const { folder, hashes } = dirtyRepository();
    const counter = join(folderWith(), 'count');
    const source =
      `${IS_BAD} fs.appendFileSync(process.argv[1], 'x'); ` +
      `process.exit(Number(isBad && [2, 3, 7].includes(fs.statSync(process.argv[1]).size % 10)));`;
    const before = contentsOf(folder);
    const loop = { kind: 'command' as const, folder, command: [NODE, '-e', source, counter] };
    const result = await runBisect(freshHistory(), loop, { over: 'commits', good: hashes[0], bad: 'HEAD' }, 1, {});
    expect(result).toMatchObject({ firstBad: hashes[137], flaky: true });
    expect(contentsOf(folder)).toEqual(before);
  });

  test('cancelling leaves no worktree behind', async () => {
    const { folder, hashes } = dirtyRepository();
    const before = contentsOf(folder);
    const controller = new AbortController();
    const task = { signal: controller.signal, onOutput: () => controller.abort() };
    const bisecting = runBisect(
      freshHistory(),
      { kind: 'command', folder, command: 'exit 1' },
      { over: 'commits', good: hashes[0], bad: 'HEAD' },
      1,
      task,
    );
    await expect(bisecting).rejects.toMatchObject({ name: 'AbortError' });
    expect(contentsOf(folder)).toEqual(before);
  });
});

test('a bug that came in on a merged branch is found there', async () => {
  const { folder, hashes } = repository([{ 'a.txt': '0' }, { 'a.txt': '1' }, { 'a.txt': '2' }]);
  const commit = (name: string) => (
    git(writeFiles(folder, { [name]: '' }), 'add', '.'),
    git(folder, 'commit', '-qm', name),
    git(folder, 'rev-parse', 'HEAD')
  );
  git(folder, 'checkout', '-qb', 'side', hashes[0]);
  const [, culprit] = ['before', 'bug', 'after'].map(commit);
  git(folder, 'checkout', '-q', 'main');
  git(folder, 'merge', '-q', '--no-edit', 'side');
  commit('last');
  const loop = {
    kind: 'command' as const,
    folder,
    command: [NODE, '-e', "process.exit(Number(require('fs').existsSync('bug')))"],
  };
  expect(await runBisect(freshHistory(), loop, { over: 'commits', good: hashes[1], bad: 'HEAD' }, 1, {})).toMatchObject(
    { firstBad: culprit },
  );
  await expect(
    runBisect(freshHistory(), loop, { over: 'commits', good: '--all', bad: 'HEAD' }, 1, {}),
  ).rejects.toMatchObject({ code: 'no-such-revision' });
});

test('the keys that break a config are found, also two that only fail together', async () => {
  const config = (value: number) => Object.fromEntries(Array.from({ length: 12 }, (_, key) => [`k${key}`, value]));
  const folder = folderWith({
    'good.json': JSON.stringify({ a: config(0), gone: 1 }),
    'bad.json': JSON.stringify({ a: config(1) }),
  });
  const command = [
    NODE,
    '-e',
    "const c = require(require('path').resolve(process.argv[1])); process.exit(Number(c.a.k7 === 1 && !c.gone))",
    'bad.json',
  ];
  const result = await runBisect(
    freshHistory(),
    { kind: 'command', folder, command },
    { over: 'keys', working: 'good.json', failing: 'bad.json' },
    1,
    {},
  );
  expect(result).toMatchObject({
    differing: 13,
    keys: [
      { key: 'a.k7', working: 0, failing: 1 },
      { key: 'gone', working: 1 },
    ],
  });
});
