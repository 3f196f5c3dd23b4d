import { join } from 'node:path';
import { expect, test } from 'vitest';
import { previewReport } from '../../src/main/investigation/reports/export-report.ts';
import { removeInvestigation } from '../../src/main/investigation/store.ts';
import { contentsOf, folderWith, freshHistory, repository, writeFiles } from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

const storedIn = (folder: string) => Object.values(contentsOf(folder)).join();

test("a secret from the project's .env files is never stored, whoever repeats it", async () => {
  const history = freshHistory();
  const source = 'throw new Error(`login failed for ${process.env.SHOP_STAGE} with ${process.env.DB_PASSWORD}`)';
  const { folder } = repository([{ 'app/main.js': source, '.gitignore': '.env*\n' }]);
  writeFiles(folder, {
    '.env': 'SHOP_STAGE=staging\nDB_PASSWORD="zzroot1"\n',
    'app/.envrc': 'export API_KEY=zznear2\n',
  });
  const { now, act } = await open({ loop: loopIn(join(folder, 'app'), '--env-file=../.env', 'main.js') });
  await act({ type: 'note', text: 'Tried zznear2 and zzroot1.' });
  expect(now().title).toBe('Error: login failed for staging with <REDACTED>');
  expect(storedIn(history.folder)).not.toMatch(/zzroot1|zznear2/);
});

test('neither a diff of a file of credentials nor what minimising leaves of it is stored', async () => {
  const history = freshHistory();
  const source = "if (require('fs').readFileSync(process.argv[2], 'utf8').includes('SHOP')) throw new Error('bad');";
  const { folder, hashes } = repository([
    { 'main.js': source, '.env': 'A=1\n', 'secrets.yaml': '' },
    { '.env': 'A=1\nSHOP=zzblamed\n' },
  ]);
  writeFiles(folder, { 'secrets.yaml': 'shop: zzuncommitted\n' });
  const { act } = await open({ loop: loopIn(folder, 'main.js', '.env') });
  expect(await act({ type: 'minimise' })).toMatchObject({ kept: ['line 2'] });
  const { summary } = await act({ type: 'bisect', range: { over: 'commits', good: hashes[0], bad: 'HEAD' } });
  expect(summary).toContain(hashes[1]);
  expect(storedIn(history.folder)).not.toMatch(/zzblamed|zzuncommitted/);
});

test('a cut-down .env that a loop already holds is left out of exports', async () => {
  freshHistory();
  const input = { name: '.env', text: 'SHOP=zzheld\n' };
  const { id } = await open({ loop: { ...loopIn(folderWith(), '-e', 'process.exit(1)', '{input}'), input } });
  expect((await previewReport(id, 'json')).text).not.toContain('zzheld');
});

test('a deleted investigation leaves none of its words in the data folder', async () => {
  const history = freshHistory();
  const { id, act } = await open({ symptom: 'Broken', folder: folderWith() });
  await act({ type: 'note', text: 'zzconfidential' });
  expect(storedIn(history.folder)).toContain('zzconfid');
  removeInvestigation(history, id);
  expect(storedIn(history.folder)).not.toContain('zzconfid');
});
