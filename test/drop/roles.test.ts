import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { guessRoles, requestFor } from '../../src/core/drop/roles.ts';
import { isTrace } from '../../src/core/importers/import-trace.ts';
import { locate } from '../../src/main/files/disk.ts';
import { sortDrop } from '../../src/main/library/sort-drop.ts';
import { npyBytes } from '../support/arrays.ts';
import { fixture, modelPath, temporaryFolder, tracePath } from '../support/fixtures.ts';
import { splitGguf } from '../support/gguf.ts';
import { copyOf } from '../support/variants.ts';

const RDRR = fixture('rdrr', 'gemma3-q4k');
const GGUF = fixture('gguf', 'llama-q4_k_m.gguf');
const LOG = fixture('logs', 'llama-f16.log');

beforeEach(() => void vi.stubEnv('FAULTLINE_HOME', temporaryFolder()));

const filesOf = (folder: string) => readdirSync(folder).map((name) => join(folder, name));

/** Copies of these in one folder, as a browser leaves a drop. A pair is a name and its contents. */
function together(...items: (string | [string, string | Uint8Array])[]) {
  const folder = join(temporaryFolder(), 'drop');
  mkdirSync(folder);
  for (const item of items) {
    if (typeof item === 'string') cpSync(item, join(folder, basename(item)), { recursive: true });
    else writeFileSync(join(folder, item[0]), item[1]);
  }
  return filesOf(folder);
}

async function rolesOf(paths: string[]) {
  const things = await sortDrop(paths);
  const roles = guessRoles(things);
  return Object.fromEntries(things.map(({ name, kind }, index) => [name, `${kind}: ${roles[index]}`]));
}

test('roles follow content, whatever the names and the order', async () => {
  const paths = [copyOf(LOG, 'a.txt'), copyOf(GGUF, 'b.log'), modelPath('llama')];
  const expected = { 'a.txt': 'trace: candidate', 'b.log': 'model: model', demo: 'model: reference' };
  expect(await rolesOf(paths)).toEqual(expected);
  expect(await rolesOf(paths.toReversed())).toEqual(expected);
});

test('a trace of Transformers is the reference, of a model as of a log', async () => {
  const reference = { 'llama.trace.safetensors': 'trace: reference' };
  expect(await rolesOf([tracePath('llama'), GGUF])).toEqual({ ...reference, [basename(GGUF)]: 'model: candidate' });
  expect(await rolesOf([tracePath('llama'), LOG])).toEqual({ ...reference, [basename(LOG)]: 'trace: candidate' });
});

test("a model's loose files stay one model among other things, and each file is accounted for", async () => {
  const paths = together(
    ...filesOf(modelPath('qwen2')),
    GGUF,
    LOG,
    ['README.md', '#'],
    ['server.json', '{"a": 1}'],
    ['far.conversion-report.json', '{}'],
  );
  expect(await rolesOf(paths)).toEqual({
    drop: 'model: reference',
    [basename(GGUF)]: 'model: model',
    [basename(LOG)]: 'trace: candidate',
    'server.json': 'other: unused',
    'far.conversion-report.json': 'other: unused',
  });
  const accounted = (await sortDrop(paths)).flatMap(({ files }) => files);
  expect(accounted.sort()).toEqual(paths.map((path) => basename(path)).sort());
});

test('a folder is searched for what a command would pass over in it', async () => {
  const work = dirname(together(LOG, GGUF)[0]);
  cpSync(modelPath('llama'), join(work, 'models', 'source'), { recursive: true });
  expect(await rolesOf([work])).toEqual({
    drop: 'model: model',
    source: 'model: reference',
    [basename(LOG)]: 'trace: candidate',
  });
  expect(await rolesOf([RDRR])).toEqual({ 'gemma3-q4k': 'model: candidate' });
});

test('loose arrays are one dump, even beside weights, and bring their name map', async () => {
  const array = npyBytes({ shape: [1, 2], data: new Float32Array(2) });
  const things = await sortDrop(
    together(GGUF, ['x0.npy', array], ['x1.npy', array], ['map.json', '{"x0": "embeddings"}']),
  );
  const request = requestFor(things, guessRoles(things));
  expect(request).toMatchObject({ reference: expect.stringMatching(/gguf$/), nameMap: { x0: 'embeddings' } });
  expect(readdirSync(request.candidate!)).toEqual(['x0.npy', 'x1.npy']);
  expect(await isTrace(await locate(request.candidate!))).toBe(true);
});

test('the parts of a split GGUF are one model, and some of them are shards', async () => {
  const parts = await splitGguf(GGUF, 3);
  expect(await sortDrop(parts)).toMatchObject([{ kind: 'model', path: parts[0] }]);
  expect(await sortDrop([parts[0], parts[2]])).toMatchObject([{ kind: 'shards', moreShards: [parts[2]] }]);
});

test('shards are a whole model only with its settings, or with nothing missing', async () => {
  const kinds = async (paths: string[]) => (await sortDrop(paths)).map(({ kind }) => kind);
  const all = together(...filesOf(RDRR));
  const named = (pattern: RegExp) => all.filter((path) => pattern.test(basename(path)));
  expect(await kinds(all)).toEqual(['model']);
  expect(await kinds(named(/manifest/))).toEqual(['model']);
  expect(await kinds(named(/manifest|00002/))).toEqual(['shards']);
  expect(await kinds(together(...named(/manifest/)))).toEqual(['shard-list']);
  expect(await kinds(together(...named(/manifest|shard/)))).toEqual(['shards']);
  rmSync(named(/00002/)[0]);
  expect(await kinds(named(/^(?!shard_00002)/))).toEqual(['model']);
});
