import { expect, test } from 'vitest';
import { entriesOf } from '../../src/core/investigation/investigation.ts';
import { nextStep } from '../../src/core/investigation/next-step.ts';
import { folderWith, freshHistory, NODE } from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

test('a 30% flake is measured, its variable is found by pinning, and its fix needs as many runs', async () => {
  freshHistory();
  // Three runs in ten fail, unless the time zone is pinned.
  const source = `const fs = require('fs'); fs.appendFileSync('count', 'x');
    if (!process.env.SOURCE_DATE_EPOCH && [2, 3, 7].includes(fs.statSync('count').size % 10)) throw new Error('past midnight');`;
  const { now, act, skipTo } = await open({ loop: loopIn(folderWith(), '-e', source) });
  expect(await act({ type: 'flake', repetition: { runs: 20 } })).toMatchObject({
    kind: 'intrinsic',
    alone: { runs: 20, failures: 6 },
  });
  expect(nextStep(now()).text).toContain('30% (95% interval 15% to 52%)');
  await act({ type: 'pin' });
  const effects = Object.fromEntries(entriesOf(now(), 'pinned').map(({ variable, effect }) => [variable, effect]));
  expect(effects).toEqual({ seed: 'none', clock: 'stops' });
  expect(now().hypotheses).toMatchObject([{ statement: 'The failure depends on clock.', status: 'confirmed' }]);
  await skipTo('minimise');
  expect(nextStep(now()).text).toContain('the time zone');
  expect(await act({ type: 'fix', description: 'Nothing' })).toMatchObject({
    evidence: { runs: 20 },
    shortfall: 'The loop is still flaky.',
  });
});

test('a flake that passes at first takes its symptom from its first failure, and pins are read by that', async () => {
  freshHistory();
  // From the fourth run on, every other one fails. A seed makes each fail, and an offline run fails otherwise.
  const source = `const fs = require('fs'); fs.appendFileSync('count', 'x'); const run = fs.statSync('count').size;
    if (process.env.PIP_NO_INDEX) throw new TypeError('offline');
    if (process.env.TEST_SEED || (run > 3 && run % 2)) throw new RangeError('out of order');`;
  const { now, act } = await open({ loop: loopIn(folderWith({ 'flaky.cjs': source }), 'flaky.cjs') });
  expect([now().symptom, nextStep(now()).command]).toEqual(['', 'flake']);

  await act({ type: 'flake', repetition: { runs: 12 } });
  expect(now()).toMatchObject({
    title: 'RangeError: out of order',
    symptom: 'RangeError: out of order',
    seenRed: true,
  });
  expect(nextStep(now()).command).toBe('pin');
  expect(await act({ type: 'pin', variable: 'network' })).toMatchObject({ effect: 'breaks' });
  expect(await act({ type: 'pin' })).toMatchObject({ variable: 'seed', effect: 'fixes' });
});

test('three lucky passes do not fix a loop that failed one run in three', async () => {
  freshHistory();
  // Runs 2, 8, 14… fail.
  const source = `const fs = require('fs'); fs.appendFileSync('count', 'x');
    if (fs.statSync('count').size % 6 === 2) throw new Error('late');`;
  const { act, skipTo } = await open({ symptom: 'late', folder: folderWith() });
  await act({ type: 'set-loop', loop: loopIn(folderWith(), '-e', source), repetition: { runs: 3 } });
  await skipTo('minimise', 'hypothesise', 'probe');
  expect(await act({ type: 'fix', description: 'Nothing', variation: { env: { UNREAD: '1' } } })).toMatchObject({
    shortfall: 'The loop is still flaky.',
  });
});

test('a pin is judged against the last plain run, and not against a varied one', async () => {
  freshHistory();
  const { act } = await open({ loop: loopIn(folderWith(), '-e', 'process.exit(process.env.SEED ? 0 : 1)') });
  await act({ type: 'flake', repetition: { runs: 4 } });
  await act({ type: 'run', variation: { env: { SEED: '2' } } });
  expect(await act({ type: 'pin', variable: 'seed' })).toMatchObject({ effect: 'stops' });
});

test('a test that fails only in its suite is an ordering flake, and the suite becomes the loop', async () => {
  freshHistory();
  const { now, act } = await open({ symptom: 'left over', loop: loopIn(folderWith(), '-e', '0') });
  const suite = [NODE, '-e', "throw new Error('left over')"];
  expect((await act({ type: 'flake', repetition: { runs: 2 }, suite })).kind).toBe('ordering');
  expect(now()).toMatchObject({ loop: { command: suite }, seenRed: true });
});
