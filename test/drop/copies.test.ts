import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { openHistory } from '../../src/main/history/history.ts';
import { addToLibrary } from '../../src/main/library/add-models.ts';
import { removeFromLibrary } from '../../src/main/library/change-entries.ts';
import { copyUse, freeCopies } from '../../src/main/library/copies.ts';
import { abandonCopy, beginCopy, finishCopy } from '../../src/main/library/copy-in.ts';
import { fixture, temporaryFolder } from '../support/fixtures.ts';

const rdrrFile = (name: string) => readFileSync(fixture('rdrr', 'gemma3-q4k', name));

beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', temporaryFolder()));

async function drop(files: Record<string, string | Uint8Array>) {
  const folder = await beginCopy();
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return finishCopy(folder, Object.keys(files));
}

const runOn = (folder: string) => ({ kind: 'diagnose', title: '', request: { candidate: join(folder, 'x.log') } });

test('the same bytes are kept once, and other bytes of the same name and size are kept apart', async () => {
  const first = await drop({ 'a/x.log': '1234' });
  expect(await drop({ 'a/x.log': '1234' })).toBe(first);
  const larger = await drop({ 'x.log': '1234', 'y.log': '56' });
  const edited = await drop({ 'a/x.log': '1235' });
  expect(statSync(join(larger, 'x.log')).ino).toBe(statSync(join(first, 'a', 'x.log')).ino);
  expect(readFileSync(join(edited, 'a', 'x.log'), 'utf8')).toBe('1235');
  expect(await copyUse()).toEqual({ drops: 3, bytes: 10, freeableDrops: 3, freeable: 10 });
});

test('freeing spares what the library, an investigation or a run in progress needs', async () => {
  const history = openHistory();
  const [running, investigated, past] = [
    await drop({ 'x.log': '1' }),
    await drop({ 'x.log': '2' }),
    await drop({ 'x.log': '3' }),
  ];
  history.beginRun(runOn(running));
  history.saveRun({ ...runOn(past), verdict: 'match', result: {} });
  const runId = history.saveRun({ ...runOn(investigated), verdict: 'diverged', result: {} });
  history.database.run("INSERT INTO investigations (id, title, phase, updated_at) VALUES ('a', '', 'triage', '')");
  history.database.run("INSERT INTO investigation_runs VALUES ('a', ?)", runId);
  const list = join(await drop({ 'manifest.json': rdrrFile('manifest.json') }), 'manifest.json');
  const shard = join(await drop({ 'shard_00001.bin': rdrrFile('shard_00001.bin') }), 'shard_00001.bin');
  await addToLibrary([list]);
  expect(await addToLibrary([shard])).toMatchObject([{ moreShards: [list] }]);

  expect(await freeCopies()).toBe(1);
  expect([running, investigated, list, shard, past].map(existsSync)).toEqual([true, true, true, true, false]);
});

test('removing a model keeps a log that was dropped with it and diagnosed', async () => {
  const folder = await drop({ 'model.gguf': readFileSync(fixture('gguf', 'gpt2-q4_0.gguf')), 'x.log': '1' });
  openHistory().saveRun({ ...runOn(folder), verdict: 'match', result: {} });
  const [{ id }] = await addToLibrary([join(folder, 'model.gguf')]);
  await removeFromLibrary(id);
  expect(existsSync(join(folder, 'x.log'))).toBe(true);
});

test('a copy that lost files is refused, and only an unfinished copy can be abandoned', async () => {
  const folder = await beginCopy();
  writeFileSync(join(folder, 'a'), '');
  await expect(finishCopy(folder, ['a', 'b'])).rejects.toThrow('Drop them again');
  for (const other of [temporaryFolder(), await drop({ a: '' })]) {
    await expect(abandonCopy(other)).rejects.toMatchObject({ code: 'usage' });
    expect(existsSync(other)).toBe(true);
  }
});
