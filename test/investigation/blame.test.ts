import { expect, test } from 'vitest';
import { phaseOf } from '../../src/core/investigation/gates.ts';
import { guessPatterns } from '../../src/core/investigation/symptom.ts';
import { runBisect } from '../../src/main/investigation/bisect.ts';
import { previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { addFacts } from '../../src/main/investigation/store.ts';
import { faultline, folderWith, freshHistory, repository } from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

const RUNNERS: Record<string, (name: string) => string> = {
  node: (name) =>
    `✖ ${name} (2.2ms)\n✖ failing tests:\n\n✖ ${name} (2.2ms)\n  AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:\n`,
  tap: (name) => `not ok 3 - ${name}\n  ---\n  error: |-\n    Expected values to be strictly equal:\n`,
  pytest: (name) =>
    `_____ ${name} _____\n>   assert 3 == 7\nE   assert 3 == 7\nFAILED test_a.py::${name} - assert 3 == 7\n`,
  unittest: (name) =>
    `FAIL: ${name} (shop.Tests.${name})\nTraceback (most recent call last):\nAssertionError: 3 != 7\n`,
  vitest: (name) => ` FAIL  a.test.ts > ${name}\nAssertionError: expected 3 to be 7\n`,
  jest: (name) => `FAIL ./a.test.js\n  ● ${name}\n\n    Expected: 7\n    Received: 3\n`,
  go: (name) => `--- FAIL: ${name} (0.00s)\n    a_test.go:5: got 3\nFAIL\n`,
  cargo: (name) => `---- ${name} stdout ----\nassertion failed: total == 7\n`,
};

test.each(Object.keys(RUNNERS))('a guessed symptom tells one failed test of %s from another', (runner) => {
  const patterns = Object.values(guessPatterns(RUNNERS[runner]('test_1')));
  const matches = (name: string) => patterns.every((each) => new RegExp(each, 'm').test(RUNNERS[runner](name)));
  expect(['test_1', 'test_2', 'test_10'].map(matches)).toEqual([true, false, false]);
});

const range = (good: string, bad = 'HEAD') => ({ over: 'commits' as const, good, bad });
const check = (name: string) => `require('assert').strictEqual(require('./${name}.js'), 1);\n`;
const value = (name: string, number: number) => ({ [`${name}.js`]: `module.exports = ${number};\n` });

test("a script's other assertion is not taken for the bug, with no pattern given", async () => {
  const { folder, hashes } = repository([
    { 'check.js': check('tax') + check('total'), ...value('tax', 1), ...value('total', 1) },
    value('tax', 2),
    { 'notes.txt': 'a' },
    { 'notes.txt': 'b' },
    value('tax', 1),
    value('total', 2),
  ]);
  expect(await runBisect(freshHistory(), loopIn(folder, 'check.js'), range(hashes[0]), 1, {})).toMatchObject({
    firstBad: hashes[5],
  });
});

test('the commit that only added the test is not blamed: its test is taken back to the one that is', async () => {
  freshHistory();
  const { folder, hashes } = repository([
    { 'shop.test.js': check('tax'), ...value('tax', 1), ...value('total', 1) },
    value('total', 2),
    { 'notes.txt': 'a' },
    { 'shop.test.js': check('tax') + check('total') },
  ]);
  const { act, now } = await open({ loop: loopIn(folder, 'shop.test.js') });
  expect((await act({ type: 'bisect', range: range(hashes[2]) })).summary).toMatch(
    /^No commit is blamed.*only adds the test/,
  );
  expect(now().hypotheses).toEqual([]);
  await act({ type: 'bisect', range: range(hashes[0]) });
  expect(now().hypotheses).toMatchObject([{ status: 'confirmed', statement: expect.stringContaining('(Change 1)') }]);
});

test('a commit is not blamed while its parent cannot be tested', async () => {
  const { folder, hashes } = repository([{ 'run.sh': 'exit 125' }, { 'run.sh': 'exit 1' }]);
  const loop = { kind: 'command' as const, folder, command: 'sh run.sh' };
  expect(await runBisect(freshHistory(), loop, range(hashes[0]), 1, {})).toMatchObject({
    firstBad: null,
    summary: expect.stringContaining('its parent could not be tested'),
  });
});

test('of two bisects that an older release stored, the later one stands', async () => {
  const history = freshHistory();
  const { id, now } = await open({ symptom: 'Broken', folder: folderWith() });
  for (const [runId, name] of [
    ['aaaaaaaaaaaa', 'innocent'],
    ['bbbbbbbbbbbb', 'guilty'],
  ]) {
    addFacts(history, id, [
      { type: 'bisected', runId, summary: `The first bad commit is ${name}` },
      { type: 'hypothesis', statement: `Commit ${name}.`, prediction: 'Green before it.', confirmedBy: runId },
      ...(name === 'innocent' ? [{ type: 'cause' as const, whyFails: 'Commit innocent.' }] : []),
    ]);
  }
  expect(now().hypotheses.map(({ number, status }) => [number, status])).toEqual([
    [2, 'confirmed'],
    [1, 'replaced'],
  ]);
  const [report] = (await previewReport(id, 'markdown')).text.split('## Timeline');
  expect(report).toMatch(/Why it fails:\*\* Commit guilty/);
  expect(report).not.toContain('first bad commit is innocent');
  expect(phaseOf(now())).toBe('loop');
});

test('a bisect into an investigation with irreversible side effects is not run unasked', async () => {
  freshHistory();
  const { folder, hashes } = repository([{ 'shop.test.js': check('total'), ...value('total', 1) }, value('total', 2)]);
  const { now } = await open({ loop: loopIn(folder, 'shop.test.js'), irreversible: true });
  const bisect = (...flags: string[]) =>
    faultline(folder, 'bisect', '-i', now().id, '--good', hashes[0], ...flags, '--', process.execPath, 'shop.test.js');
  expect(bisect()).toMatchObject({ status: 2, error: { code: 'repeats-not-allowed' } });
  expect(bisect('--allow-repeats')).toMatchObject({ status: 0, result: { firstBad: hashes[1] } });
});
