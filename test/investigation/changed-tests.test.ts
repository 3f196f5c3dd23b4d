import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isSolved, phaseOf } from '../../src/core/investigation/gates.ts';
import { nextStep } from '../../src/core/investigation/next-step.ts';
import { timelineItem } from '../../src/core/investigation/timeline.ts';
import { previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { freshHistory, repository, writeFiles } from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

const CHECK = "if (require('../lib.js') !== 2) throw new Error('not two');\n";
const [BROKEN, FIXED] = [1, 2].map((value) => ({ 'lib.js': `module.exports = ${value};\n` }));
const SKIPPED = { 'test/two.js': `// ${CHECK}` };
const FIX = { type: 'fix', description: 'Two' } as const;

async function opened(ignored: Record<string, string> = {}) {
  freshHistory();
  const runner = "for (const name of require('fs').globSync('test/*.js')) require(`./${name}`);\n";
  const needs = Object.keys(ignored).map((name) => `require('./${name}');\n`);
  const files = { ...BROKEN, 'test/two.js': CHECK, 'run.js': needs.join('') + runner, '.gitignore': 'built.js\n' };
  const folder = writeFiles(repository([files]).folder, ignored);
  const steps = await open({ loop: loopIn(folder, 'run.js') });
  expect(nextStep(steps.now())).toMatchObject({ command: 'minimise', otherwise: 'pass minimise REASON' });
  await steps.skipTo('minimise', 'hypothesise', 'probe');
  return { ...steps, folder };
}

test('a change to the failing test is no fix, and passing the gate over closes without proof', async () => {
  const { folder, act, now, skipTo } = await opened();
  writeFiles(folder, { ...SKIPPED, 'lib.js': 'module.exports = 1; // Looked at.\n' });
  expect((await act(FIX)).shortfall).toMatch(/green only through the change to its tests \(test\/two.js\)/);
  rmSync(join(writeFiles(folder, BROKEN), 'test/two.js'));
  expect((await act(FIX)).shortfall).toMatch(/^Only tests changed/);
  expect(phaseOf(now())).toBe('fix');

  await skipTo('fix', 'guard');
  await act({ type: 'close' });
  expect([phaseOf(now()), isSolved(now())]).toEqual(['closed', false]);
});

test('closing needs the fix in place and its test still running', async () => {
  const { id, folder, act, now, skipTo } = await opened();
  const close = async (files: Record<string, string>) => {
    writeFiles(folder, files);
    return (await act({ type: 'close' })).unproven;
  };
  const extended = { 'test/two.js': `${CHECK}require('assert').ok(require('../lib.js'));\n` };
  writeFiles(folder, { ...FIXED, ...extended });
  expect((await act(FIX)).shortfall).toBeNull();
  await skipTo('guard');
  expect(await close({ ...BROKEN, ...SKIPPED })).toMatch(/^The fix is no longer in the files/);
  expect(await close({ 'lib.js': 'module.exports = 3;\n' })).toMatch(/green only through the change to its tests/);
  expect(await close(FIXED)).toMatch(/^The failing test no longer runs/);
  expect(phaseOf(now())).toBe('close');
  expect(await close(extended)).toBeUndefined();
  expect(isSolved(now())).toBe(true);
  expect((await previewReport(id, 'markdown')).text).not.toContain('loop.symptom');
});

test('an untracked file is part of the fix only where the loop needs it', async () => {
  const { id, folder, act } = await opened();
  writeFiles(folder, {
    'lib.js': "module.exports = require('./value.js');\n",
    'value.js': FIXED['lib.js'],
    'notes.txt': 'salary talk\n',
  });
  const fix = await act(FIX);
  expect(fix).toMatchObject({ shortfall: null, files: ['lib.js', 'value.js'] });
  expect(timelineItem(fix).text).toContain('It changes lib.js, value.js.');
  expect((await previewReport(id, 'json')).text).not.toContain('salary');
});

test('where the loop cannot run in a copy, no untracked text is kept and only added tests are trusted', async () => {
  const { folder, act } = await opened({ 'built.js': '' });
  writeFiles(folder, { ...FIXED, ...SKIPPED, 'notes.txt': 'salary talk\n' });
  expect((await act(FIX)).shortfall).toMatch(/cannot be run in a copy/);
  writeFiles(folder, { 'test/two.js': `${CHECK}require('../lib.js');\n` });
  expect(await act(FIX)).toMatchObject({ shortfall: null, diff: expect.not.stringContaining('salary') });
});
