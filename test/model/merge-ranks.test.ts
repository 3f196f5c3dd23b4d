import { expect, test } from 'vitest';
import { jsonCodec } from '../../src/core/model/tokenizer/json-codec.ts';

test('merges whose halves hold spaces are told apart', () => {
  const pieces = ['a', 'b', ' ', 'a ', ' b', 'a b'];
  const vocab = Object.fromEntries(pieces.map((piece, id) => [piece, id]));
  function split(merges: string[][]) {
    const codec = jsonCodec('tokenizer.json', () => ({ model: { type: 'BPE', vocab, merges } }));
    return codec.encode('a b', false).map((id) => pieces[id]);
  }
  const [early, late] = [
    ['a', ' '],
    [' ', 'b'],
  ];
  expect(split([early, ['a ', 'b']])).toEqual(['a b']);
  expect(split([early, ['a', ' b']])).toEqual(['a ', 'b']);
  expect(split([late, ['a', ' b']])).toEqual(['a b']);
  expect(split([late, early, ['a ', 'b']])).toEqual(['a', ' b']);
});
