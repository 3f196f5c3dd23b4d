import { expect, test } from 'vitest';
import { contentsOf, folderWith, freshHistory, git, repository } from '../support/investigation.ts';
import { loopIn, open } from './steps.ts';

test('a 40-key patch is cut to the two keys that matter', async () => {
  freshHistory();
  const group = (name: string) => [
    name,
    Object.fromEntries(Array.from({ length: 10 }, (_, key) => [`key${key}`, key])),
  ];
  const patch = JSON.stringify(Object.fromEntries(['a', 'b', 'c', 'd'].map(group)));
  const source =
    "const patch = require(require('path').resolve(process.argv[1])); if (patch.a?.key3 && patch.d?.key8) throw new Error('clash')";
  const folder = folderWith({ 'patch.json': patch });
  const { act } = await open({ loop: loopIn(folder, '-e', source, 'patch.json') });
  expect(await act({ type: 'minimise' })).toMatchObject({
    before: 40,
    kept: ['a.key3', 'd.key8'],
    text: '{"a":{"key3":3},"d":{"key8":8}}',
  });
  expect(contentsOf(folder)).toEqual({ 'patch.json': patch });
});

test('a file that the command finds by itself is minimised in a copy of the checkout', async () => {
  freshHistory();
  const { folder } = repository([
    {
      'run.js': "if (/b/.test(require('fs').readFileSync('in.txt'))) throw new Error('has one')",
      'in.txt': 'a\nb\nc\n',
    },
  ]);
  const { act } = await open({ loop: loopIn(folder, 'run.js') });
  expect((await act({ type: 'minimise', target: { kind: 'file', name: 'in.txt', unit: 'lines' } })).text).toBe('b\n');
  expect(git(folder, 'status', '--porcelain')).toBe('');
});

test('the random input that failed can be minimised', async () => {
  freshHistory();
  const source = "if (/^-/m.test(require('fs').readFileSync(0, 'utf8'))) throw new Error('negative')";
  const loop = {
    ...loopIn(folderWith(), '-e', source),
    kind: 'fuzz' as const,
    generator: 'integers' as const,
    seed: 1,
    tries: 9,
  };
  const { act } = await open({ loop });
  expect((await act({ type: 'minimise' })).text).toMatch(/^-\d+\n$/);
});
