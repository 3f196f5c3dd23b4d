import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { libraryText } from '../../src/cli/text/library.ts';
import { openHistory } from '../../src/main/history/history.ts';
import { recordCheck } from '../../src/main/integrity/record-check.ts';
import { addToLibrary } from '../../src/main/library/add-models.ts';
import { copyUse } from '../../src/main/library/copies.ts';
import { Library } from '../../src/main/library/library.ts';
import { listLibrary } from '../../src/main/library/listing.ts';
import { modelPath, temporaryFolder } from '../support/fixtures.ts';
import { faultline } from '../support/investigation.ts';
import { copyOf } from '../support/variants.ts';

const SHARD = 'model-00002-of-00003.safetensors';

let home: string;
beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', (home = temporaryFolder())));

const listing = async () => libraryText(await listLibrary(), await copyUse());

test('a name is given exactly, or not at all', () => {
  const library = new Library();
  library.addAs('one', modelPath('gpt2'));
  expect(faultline(home, 'library', 'add', modelPath('qwen3'), '--name', 'One')).toMatchObject({
    status: 2,
    error: { code: 'name-taken' },
  });
  expect(() => library.addAs('demo', modelPath('qwen3'))).toThrow('built-in');
  expect(() => library.addAs('two', modelPath('gpt2'))).toThrow('already in the library as "one"');
  expect(library.addAs('one', modelPath('gpt2')).id).toBe('one');
  expect(library.list()).toHaveLength(1);
});

test('a text file is not added', () => {
  writeFileSync(join(home, 'two.txt'), 'a\n');
  expect(faultline(home, 'library', 'add', 'two.txt')).toMatchObject({ status: 2, error: { code: 'no-model' } });
});

test.for([
  ['with stamps', 'last_check', `${SHARD} is gone`],
  ['as earlier versions stored it', "json_remove(last_check, '$.stamps')", 'mine has changed'],
])('a verdict %s has its date, and goes when a shard does', async ([, stored, change]) => {
  const folder = copyOf(modelPath('qwen2'), 'mine');
  await addToLibrary([folder]);
  await recordCheck({ path: 'mine' });
  openHistory().database.run(`UPDATE library SET last_check = ${stored}`);
  openHistory().database.run('DELETE FROM runs');
  expect(await listing()).toMatch(/^mine {2}intact {2}\d{4}-\d\d-\d\d /);

  // A file's time is coarser than the clock.
  await vi.waitUntil(() => Date.now() > Date.parse(new Library().require('mine').lastCheck!.at) + 20);
  rmSync(join(folder, SHARD));
  expect(await listing()).toMatch(/^mine {2}out of date /);
  expect(await listing()).toContain(change);
  await recordCheck({ path: 'mine' });
  expect(await listing()).toMatch(/^mine {2}damaged /);
});

test('a check of one shard is not taken for that of an entry of two', async () => {
  const shards = [SHARD, SHARD.replace('2', '3')].map((name) => join(modelPath('qwen2'), name));
  const [{ id }] = await addToLibrary(shards);
  await recordCheck({ path: shards[0] });
  expect(await listing()).toContain('unchecked');
  await recordCheck({ path: id });
  expect(await listing()).toContain('intact: 2 of 3 shards');
});
