import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { readLoop, readRange } from '../../src/cli/read-options.ts';
import { listInvestigations } from '../../src/main/investigation/store.ts';
import { CLI } from '../support/fixtures.ts';
import { faultline, folderWith, freshHistory, NODE, SHOP, writeFiles } from '../support/investigation.ts';

test('an investigation is worked through by its steps', () => {
  const history = freshHistory();
  const { folder } = SHOP.create();
  const step = (...words: string[]) => faultline(folder, 'investigate', ...words);
  expect(step('open', '--', NODE, 'check.js', 'prices.txt').result.next.command).toBe('minimise');
  expect(step('minimise', 'prices.txt', '--by', 'lines').result.added).toMatchObject([{ kept: ['4'] }]);
  step('hypothesis', 'It skips a price', '--prediction', 'One price gives 0.');
  step('pass', 'hypothesise', 'It is plain.');
  expect(step('probe', '1', '--env', 'A=b')).toMatchObject({ status: 1, result: { added: [{ hypothesis: 1 }] } });
  expect(step('judge', '1', 'confirmed').result.phase).toBe('fix');
  writeFiles(folder, SHOP.FIXED);
  expect(step('fix', 'Sum from the first price')).toMatchObject({ status: 0, result: { phase: 'guard' } });
  expect(step('guard', '--', NODE, 'check.js', 'prices.txt').result.phase).toBe('close');
  expect(step('close', '--skip-suite').result.phase).toBe('closed');
  expect(step('delete', '').error.code).toBe('no-such-investigation');
  expect(listInvestigations(history)).toHaveLength(1);
});

test.each([
  [{ expectStatus: 200 }, '--expect-status needs --http.'],
  [{ tolerance: 0.5 }, '--tolerance needs --baseline.'],
  [{ snapshot: 'a', slowerThan: 9 }, '--snapshot and --slower-than are different kinds of loop.'],
  [{ spec: '{}' }, '--spec takes no command.'],
  [{ snapshot: '' }, 'In the loop, snapshot'],
])('a flag that the loop would ignore is refused: %o', async (options, message) => {
  await expect(readLoop(['npm', 'test'], options)).rejects.toThrow(message);
});

test('a search over keys refuses the flags of one over commits', () => {
  expect(() => readRange({ working: 'a.json', failing: 'b.json' }, 800)).toThrow(/only --working and --failing/);
});

test("a mistake points to its own command's help, and --version is not taken from a loop's command", () => {
  freshHistory();
  const folder = folderWith();
  expect(faultline(folder, 'investigate', 'rank', 'first', '1').error.message).toMatch(
    /whole number.*\nSee "faultline investigate rank --help"/,
  );
  expect(faultline(folder, 'loop', NODE, '--version')).toMatchObject({ status: 2, error: { code: 'usage' } });
  expect(spawnSync(NODE, [CLI, '--version'], { encoding: 'utf8' }).stdout).toMatch(/^\d+\.\d+\.\d+/);
});

test("Windows' line ends are printed as line ends", () => {
  freshHistory();
  const command = [CLI, 'loop', '--', NODE, '-e', String.raw`console.log('one\r\ntwo')`];
  expect(spawnSync(NODE, command, { cwd: folderWith(), encoding: 'utf8' }).stdout).toMatch(/^ {2}one\n {2}two\n/);
});

test('a reader that stops early leaves the exit code green', async () => {
  const child = spawn(NODE, [CLI, 'shapes', 'input 1x3'], { stdio: ['ignore', 'pipe', 'inherit'] });
  child.stdout.destroy();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
