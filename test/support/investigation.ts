import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { openHistory } from '../../src/main/history/history.ts';
import { CLI, temporaryFolder } from './fixtures.ts';

export const NODE = process.execPath;

/** A new history, which this process and the commands that it starts then use. */
export function freshHistory() {
  vi.stubEnv('FAULTLINE_HOME', temporaryFolder());
  const history = openHistory();
  onTestFinished(() => history.close());
  return history;
}

export function writeFiles(folder: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

export function folderWith(files: Record<string, string> = {}) {
  return writeFiles(realpathSync(temporaryFolder()), files);
}

export function git(folder: string, ...args: string[]) {
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.invalid'];
  return execFileSync('git', [...identity, ...args], { cwd: folder, encoding: 'utf8' }).trim();
}

/** A repository with one commit for each set of changed files. `hashes` are oldest first. */
export function repository(commits: Record<string, string>[]) {
  const folder = folderWith();
  git(folder, 'init', '-q', '-b', 'main');
  git(folder, 'config', 'core.autocrlf', 'false');
  const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const stream = commits.map((files, index) => {
    const changes = Object.entries(files).map(([name, text]) => `M 100644 inline ${name}\n${data(text)}`);
    const committer = `committer Test <test@example.invalid> ${1_700_000_000 + index} +0000`;
    return `commit refs/heads/main\n${committer}\n${data(`Change ${index}`)}${changes.join('')}`;
  });
  execFileSync('git', ['fast-import', '--quiet'], { cwd: folder, input: stream.join('') });
  git(folder, 'reset', '-q', '--hard');
  return { folder, hashes: git(folder, 'rev-list', '--reverse', 'HEAD').split('\n') };
}

/** Every file under a folder, with its bytes as Latin-1. */
export function contentsOf(folder: string) {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
  const files = names.filter((name) => statSync(join(folder, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(folder, name), 'latin1')]));
}

/** The command line from source, under --json. */
export function faultline(folder: string, ...args: string[]) {
  const { status, stdout } = spawnSync(NODE, [CLI, '--json', ...args], { cwd: folder, encoding: 'utf8' });
  return { status, ...JSON.parse(stdout) };
}

const TOTAL = (start: number) => `exports.total = (prices) => {
  let sum = 0;
  for (let index = ${start}; index < prices.length; index++) sum += prices[index];
  return sum;
};
`;

/** A small project whose test has failed since commit 5 of 9. `FIXED` mends it. */
export const SHOP = {
  FIXED: { 'total.js': TOTAL(0) },
  create() {
    const first = {
      'total.js': TOTAL(0),
      'prices.txt': '0\n3\n0\n4\n0\n',
      'package.json': JSON.stringify({ name: 'shop', scripts: { test: 'node check.js prices.txt' } }),
      'check.js': `const prices = require('fs').readFileSync(process.argv[2], 'utf8').split('\\n').filter(Boolean).map(Number).reverse();
const [got, expected] = [require('./total.js').total(prices.filter(Boolean)), prices.reduce((a, b) => a + b, 0)];
if (got !== expected) throw new RangeError('the <b>total</b> is ' + got + ', not ' + expected);
`,
    };
    const later = Array.from({ length: 8 }, (_, index) => ({
      'notes.txt': `${index}\n`,
      ...(index === 4 && { 'total.js': TOTAL(1) }),
    }));
    const { folder, hashes } = repository([first, ...later]);
    return { folder, hashes, firstBad: hashes[5] };
  },
};

const NAMED_TEST = (name: string, check: string) =>
  `require('node:test').test('${name}', () => require('assert').strictEqual(${check}));\n`;

/**
 * Two tests whose failures have one message. That of the tax fails in commits 1 to 4 of 7, and that of the total from
 * commit 6 on. Each run writes junit.xml.
 */
export const TWO_TESTS = {
  command: [
    NODE,
    '--test',
    '--test-reporter=spec',
    '--test-reporter-destination=stdout',
    '--test-reporter=junit',
    '--test-reporter-destination=junit.xml',
    '--test-isolation=none',
    'shop.test.js',
  ],
  create() {
    const commits: Record<string, string>[] = Array.from({ length: 8 }, (_, index) => ({ 'notes.txt': `${index}\n` }));
    Object.assign(commits[0], {
      'total.js': 'exports.total = 7;\n',
      'tax.js': 'exports.tax = 2;\n',
      'shop.test.js':
        NAMED_TEST('tax', "require('./tax.js').tax, 2") + NAMED_TEST('total', "require('./total.js').total, 7"),
    });
    commits[1]['tax.js'] = 'exports.tax = 1;\n';
    commits[5]['tax.js'] = 'exports.tax = 2;\n';
    commits[6]['total.js'] = 'exports.total = 3;\n';
    return repository(commits);
  },
};
