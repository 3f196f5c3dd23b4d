import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Action } from '../../src/core/investigation/actions.ts';
import { phaseOf } from '../../src/core/investigation/gates.ts';
import { latest } from '../../src/core/investigation/investigation.ts';
import { nextStep } from '../../src/core/investigation/next-step.ts';
import { timelineItem } from '../../src/core/investigation/timeline.ts';
import { previewRollback } from '../../src/main/investigation/git/rollback.ts';
import { listInsights } from '../../src/main/investigation/insights.ts';
import { previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { listInvestigations } from '../../src/main/investigation/store.ts';
import {
  contentsOf,
  faultline,
  folderWith,
  freshHistory,
  git,
  NODE,
  SHOP,
  writeFiles,
} from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

const shopLoop = (folder: string) => loopIn(folder, 'check.js', 'prices.txt');
const hypothesis = (statement: string, probe?: object): Action => ({
  type: 'hypothesis',
  hypothesis: { statement, prediction: 'Green.', probe },
});

test('a failing test goes from symptom to insight, and the next such failure finds that insight', async () => {
  const history = freshHistory();
  const { folder, hashes, firstBad } = SHOP.create();
  writeFiles(folder, { 'notes.txt': 'dirty\n' });
  const { id, now, act } = await open({ loop: shopLoop(folder) });
  expect(now()).toMatchObject({
    symptom: 'RangeError: the <b>total</b> is 3, not 7',
    seenRed: true,
    tags: ['out-of-range'],
  });
  expect(latest(now(), 'opened')!.git).toMatchObject({
    root: folder,
    branch: 'main',
    status: ' M notes.txt',
    diff: expect.stringContaining('+dirty'),
  });
  expect(latest(now(), 'traceback')!.traceback.frames[0]).toMatchObject({ file: join(folder, 'check.js'), line: 3 });
  await expect(act({ type: 'fix', description: 'Too soon' })).rejects.toMatchObject({
    code: 'gate-not-met',
    details: { phase: 'minimise' },
  });

  expect(await act({ type: 'minimise' })).toMatchObject({ before: 5, kept: ['4'] });
  expect((await act({ type: 'bisect', range: { over: 'commits', good: hashes[0], bad: 'HEAD' } })).summary).toContain(
    firstBad,
  );
  expect(phaseOf(now())).toBe('fix');

  writeFiles(folder, {
    ...SHOP.FIXED,
    'total.test.js': "require('assert').equal(require('./total.js').total([2]), 2);",
    'log.js': `// ${now().logTag}\n`,
  });
  expect(await act({ type: 'fix', description: 'Sum from the first price' })).toMatchObject({
    shortfall: null,
    files: ['total.js', 'total.test.js'],
  });
  expect(now().cause).toMatchObject({ file: 'total.js', line: 3 });

  const files = () => contentsOf(folder);
  const before = files();
  expect(timelineItem(await act({ type: 'guard', test: [NODE, '-e', '0'] })).warning).toMatch(/passes without the fix/);
  expect(await act({ type: 'guard', test: [NODE, 'total.test.js'] })).toMatchObject({
    withoutFix: { verdict: 'red' },
    withFix: { verdict: 'green' },
  });
  expect(files()).toEqual(before);

  expect(await act({ type: 'close', suite: null })).toMatchObject({
    original: { verdict: 'green' },
    tagsLeft: ['log.js:1'],
  });
  expect([phaseOf(now()), listInsights(history)]).toEqual(['close', []]);
  writeFiles(folder, { 'log.js': '' });
  const closing = await act({ type: 'close' });
  expect(closing).toMatchObject({ suite: { command: 'npm test', evidence: { verdict: 'green' } }, tagsLeft: [] });
  expect(closing.commitMessage).toMatch(/^Sum from the first price\n\nCause \(total.js:3\): Commit/);
  expect(nextStep(now()).phase).toBe('report');
  expect(listInvestigations(history, 'rangeerror "first" pric').map((found) => found.id)).toEqual([id]);

  const again = await open({ loop: shopLoop(SHOP.create().folder) });
  expect(again.overview().insights).toMatchObject([{ fix: 'Sum from the first price' }]);
  await again.skipTo('minimise', 'hypothesise', 'probe', 'fix', 'guard');
  await again.act({ type: 'cause', cause: { whyFails: now().cause.whyFails } });
  writeFiles(again.now().folder, SHOP.FIXED);
  await again.act({ type: 'close', suite: null });
  await again.act({ type: 'merge-insight', into: again.overview().nearDuplicate!.id });
  expect(listInsights(history, 'total')).toMatchObject([{ investigationIds: [id, again.id] }]);
  expect((await previewReport(again.id, 'markdown')).text).toMatch(/## Gates passed over[^#]*Plain from the diff/);
  expect((await open({ symptom: 'The window flickers', folder })).overview().insights).toEqual([]);
});

test('a failure that is not the stated symptom leaves the loop gate open', async () => {
  freshHistory();
  const { now, act } = await open({
    symptom: 'Totals are low',
    loop: loopIn(folderWith(), '-e', "throw new Error('no database')"),
  });
  expect([phaseOf(now()), nextStep(now()).command]).toEqual(['loop', 'accept']);
  await act({ type: 'set-loop', loop: loopIn(now().folder, '-e', "console.log('Totals are low'); process.exit(1)") });
  expect(phaseOf(now())).toBe('minimise');
});

test('probes wait for three hypotheses, warn of two changes, and settle a prediction', async () => {
  freshHistory();
  const { now, act, skipTo } = await open({
    loop: loopIn(folderWith(), '-e', "process.exit(process.env.CACHE === 'off' ? 0 : 1)"),
  });
  await skipTo('minimise');
  await act(hypothesis('The locale', { env: { LANG: 'xx' } }));
  await expect(act({ type: 'probe', hypothesis: 1 })).rejects.toMatchObject({ details: { phase: 'hypothesise' } });
  await act(hypothesis('The cache', { env: { CACHE: 'off' } }));
  await act(hypothesis('Something else'));
  await act({ type: 'rank', hypothesis: 2, rank: 1 });
  await expect(act({ type: 'judge', hypothesis: 3, status: 'confirmed' })).rejects.toMatchObject({
    code: 'no-evidence',
  });

  expect(timelineItem(await act({ type: 'probe', hypothesis: 1 })).warning).toBeNull();
  expect(timelineItem(await act({ type: 'probe', hypothesis: 2 })).warning).toMatch(/2 variables changed.*LANG.*CACHE/);
  expect(now().hypotheses.map(({ number, status }) => [number, status])).toEqual([
    [2, 'confirmed'],
    [1, 'refuted'],
    [3, 'open'],
  ]);
  expect(
    (await act({ type: 'fix', description: 'Both', variation: { env: { CACHE: 'off', LANG: 'xx' } } })).shortfall,
  ).toMatch(/More than one/);
});

test('three failed fixes stop the work, and a fix on top of a failed one is not alone', async () => {
  freshHistory();
  const { folder } = SHOP.create();
  const { act, skipTo } = await open({ loop: shopLoop(folder) });
  await skipTo('minimise', 'hypothesise', 'probe');
  for (const guess of ['one', 'two', 'three']) {
    writeFiles(folder, { 'notes.txt': `${guess}\n` });
    expect((await act({ type: 'fix', description: guess })).shortfall).toBe('The loop is still red.');
  }
  writeFiles(folder, SHOP.FIXED);
  await expect(act({ type: 'fix', description: 'four' })).rejects.toMatchObject({ code: 'rethink-needed' });
  await act({ type: 'rethink', answer: 'No, the guesses were.' });
  expect((await act({ type: 'fix', description: 'four' })).shortfall).toMatch(/\(three\) is still applied/);
  git(folder, 'checkout', '-q', 'notes.txt');
  expect((await act({ type: 'fix', description: 'four' })).shortfall).toBeNull();
});

test('a command with irreversible side effects is critical, and is never repeated unasked', async () => {
  freshHistory();
  const folder = folderWith();
  const loop = loopIn(folder, '-e', "require('fs').appendFileSync('sent', 'x'); process.exit(1)", 'DROP TABLE users');
  const { now, act } = await open({ loop, severity: 'low' });
  expect(now().severity).toBe('critical');
  for (const action of [
    { type: 'run' },
    { type: 'set-loop', loop },
    { type: 'flake' },
    { type: 'minimise' },
    { type: 'run', repetition: { runs: 2 } },
  ] as const) {
    await expect(act(action)).rejects.toMatchObject({ code: 'repeats-not-allowed' });
  }
  expect(readFileSync(join(folder, 'sent'), 'utf8')).toBe('x');
  await act({ type: 'run', repetition: { runs: 2 }, allowRepeats: true });
  expect(readFileSync(join(folder, 'sent'), 'utf8')).toBe('xxx');
});

test('accepting a failure after minimising keeps the original loop for closing', async () => {
  freshHistory();
  const loop = shopLoop(SHOP.create().folder);
  const { now, act } = await open({ loop });
  await act({ type: 'minimise' });
  await act({ type: 'accept' });
  expect(now().originalLoop).toMatchObject(loop);
  expect(now().loop!.input!.text).toBe('4\n');
});

test("a report shows the present loop's failure, and not that of one that was replaced", async () => {
  freshHistory();
  const folder = folderWith({ 'broken.js': "throw new Error('no database')", 'low.js': "throw new Error('too low')" });
  const { id, act } = await open({ symptom: 'too low', loop: loopIn(folder, 'broken.js') });
  await act({ type: 'set-loop', loop: loopIn(folder, 'low.js') });
  const [failure] = (await previewReport(id, 'html')).document.sections;
  expect(failure.blocks).toContainEqual(expect.objectContaining({ text: expect.stringContaining('Error: too low') }));
});

test('the loop of a saved check or diagnosis names all that the run was given', async () => {
  const history = freshHistory();
  const commandOf = async (kind: string, request: object, result: object) => {
    const environment = { folder: folderWith() };
    const runId = history.saveRun({ kind, title: kind, verdict: null, request, result, environment });
    return (await open({ runId })).now().loop;
  };
  expect(await commandOf('check', { path: 'a.bin', moreShards: ['b.bin'] }, {})).toMatchObject({
    command: ['check', 'a.bin', 'b.bin'],
  });
  const traces = { candidate: { kind: 'trace' }, reference: { kind: 'trace' } };
  expect(
    await commandOf('diagnose', { candidate: 'a', reference: 'b', report: 'r.json', weights: 'int8' }, traces),
  ).toMatchObject({
    command: ['diagnose', 'a', '--reference', 'b', '--report', 'r.json', '--weights', 'int8'],
  });
});

test('a diagnosis opens with its loop, its red run and its confirmed cause, and its fix patch closes it', async () => {
  freshHistory();
  const flags = [
    '--prompt',
    'Ada has a green owl',
    '--engine',
    'cpu',
    '--runtime-config',
    '{"model":{"rope":{"theta":10000}}}',
  ];
  const { runId } = faultline(folderWith(), 'diagnose', 'demo', '--reference', 'demo', ...flags).result;
  const { id, now, act, skipTo } = await open({ runId });
  expect(now()).toMatchObject({
    seenRed: true,
    loop: { kind: 'faultline' },
    tags: expect.arrayContaining(['rope-theta']),
  });
  const [first] = now().hypotheses;
  expect(first).toMatchObject({
    status: 'confirmed',
    runIds: [runId],
    statement: expect.stringMatching(/^rope-theta/),
  });
  await skipTo('minimise');
  expect((await act({ type: 'fix', description: 'Restore theta', variation: first.probe })).shortfall).toBeNull();
  expect(await act({ type: 'guard' })).toMatchObject({
    withoutFix: { verdict: 'red', onSymptom: true },
    withFix: { verdict: 'green' },
  });
  const { document } = await previewReport(id, 'html');
  const titles = [
    'Trusted reference',
    'Boundaries',
    'First divergence and its cause',
    'Working against failing',
    'Guard',
    'Reproduce it',
  ];
  expect(document.sections.map(({ title }) => title)).toEqual(expect.arrayContaining(titles));
});

test('a rollback shows what is lost, needs that very preview confirmed, and can be undone', async () => {
  const history = freshHistory();
  const { folder, hashes } = SHOP.create();
  git(writeFiles(folder, { 'notes.txt': 'staged\n', 'added.txt': 'new\n' }), 'add', '.');
  writeFiles(folder, { 'notes.txt': 'edited\n', 'untracked.txt': 'mine\n' });
  const state = () => [
    git(folder, 'status', '--porcelain'),
    git(folder, 'diff'),
    git(folder, 'diff', '--cached'),
    git(folder, 'rev-parse', 'HEAD'),
  ];
  const { act } = await open({ symptom: 'Broken', folder });
  const stale = await previewRollback(folder, hashes[6], history.redactor());
  writeFiles(folder, { 'notes.txt': 'edited again\n' });
  const before = state();
  await expect(act({ type: 'rollback', to: hashes[6], confirmed: stale.fingerprint })).rejects.toMatchObject({
    code: 'stale-preview',
  });

  const preview = await previewRollback(folder, hashes[6], history.redactor());
  expect(preview).toMatchObject({
    files: ['added.txt', 'notes.txt'],
    commits: [expect.stringContaining('Change 8'), expect.stringContaining('Change 7')],
  });
  expect(state()).toEqual(before);
  const { savedAs } = await act({ type: 'rollback', to: hashes[6], confirmed: preview.fingerprint });
  expect(state()).toEqual(['?? untracked.txt', '', '', hashes[6]]);
  await act({ type: 'restore', savedAs });
  expect(state()).toEqual(before);

  git(folder, 'rm', '-q', '--cached', 'prices.txt');
  await expect(previewRollback(folder, 'HEAD', history.redactor())).rejects.toThrow(/does not track: prices.txt/);
});
