import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeText, parseJson } from '../../src/core/formats/text.ts';

const TEXT = '{"é": "😀"}\r\n';

test.for([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a mark', Buffer.from(`\uFEFF${TEXT}`)],
  ['UTF-16 from PowerShell', Buffer.from(`\uFEFF${TEXT}`, 'utf16le')],
  ['UTF-16 without a mark', Buffer.from(TEXT, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${TEXT}`, 'utf16le').swap16()],
] as const)('reads %s', ([, bytes]) => {
  expect(decodeText(bytes)).toBe(TEXT);
});

test("reads comments, trailing commas and Python's numbers, and leaves strings alone", () => {
  const text = '// it\'s "odd\n{"a": [1, NaN, -Infinity,], /* [ */ "b": "// NaN ,]",}';
  expect(parseJson(text, 'x')).toEqual({ a: [1, NaN, -Infinity], b: '// NaN ,]' });
});

test('reads any JSON the same with a comment after it', () => {
  fc.assert(
    fc.property(fc.json(), (text) => void expect(parseJson(`${text} // end`, 'x')).toEqual(JSON.parse(text))),
    { seed: 1 },
  );
});

test.for([
  ['{"a": 1 /* \n */\n "b": 2}', 'comma expected at line 3, column 2'],
  [' \n', 'it is empty'],
])('says where %j is wrong', ([text, problem]) => {
  expect(() => parseJson(text, 'x.json')).toThrow(`x.json is not valid JSON: ${problem}`);
});

test('refuses deep nesting, but not brackets in strings', () => {
  expect(() => parseJson('['.repeat(1e6), 'x')).toThrow('past the limit of 64');
  expect(parseJson(JSON.stringify(`\\"${'['.repeat(100)}`), 'x')).toHaveLength(102);
});
