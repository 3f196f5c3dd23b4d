import { expect, test } from 'vitest';
import { parseJson, parseStrictJson } from '../../src/core/formats/read-json.ts';

test.each([parseJson, parseStrictJson])('an object with the key "toString" can be printed, wherever it is', (parse) => {
  const text = '{"brace": "{", "list": [[{"toString": 1}], 2], "model": {"vocab": {"toString": 3}, "merges": [["a"]]}}';
  const { list, model } = parse(text, 'tokenizer.json') as any;
  expect([list[0][0], model.vocab].map(String)).toEqual(['{…}', '{…}']);
});
