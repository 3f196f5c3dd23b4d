import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson, parseStrictJson } from '../../src/core/formats/read-json.ts';
import { decodeText } from '../../src/core/formats/text.ts';

const TEXT = '{"é": "😀"}\r\n';

test.for([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a mark', Buffer.from(`\uFEFF${TEXT}`)],
  ['UTF-16 from PowerShell', Buffer.from(`\uFEFF${TEXT}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${TEXT}`, 'utf16le').swap16()],
] as const)('reads %s', ([, bytes]) => {
  expect(decodeText(bytes)).toBe(TEXT);
});

test("reads comments, trailing commas and Python's numbers, and leaves strings alone", () => {
  const text = '// it\'s "odd\n{"a": [1, NaN, -Infinity,], /* [ */ "b": "// NaN ,]",}';
  expect(parseJson(text, 'x')).toEqual({ a: [1, NaN, -Infinity], b: '// NaN ,]' });
});

test('reads any JSON the same with a comment after it', async () => {
  await fc.assert(
    fc.property(fc.json(), (text) => void expect(parseJson(`${text} // end`, 'x')).toEqual(JSON.parse(text))),
    { seed: 1 },
  );
});

test.for([
  ['{"a": 1 /* \n */\n "b": 2}', `invalid character '\\"' at line 3, column 2`],
  [
    decodeText(Buffer.from('{}', 'utf16le')),
    'it holds zero bytes, so it is damaged, or UTF-16 with no byte order mark',
  ],
  ['{"a": "b\0\0\0c"}', 'it holds zero bytes'],
  [' \n', 'it is empty'],
])('says where %j is wrong', ([text, problem]) => {
  expect(() => parseJson(text, 'x.json')).toThrow(`x.json is not valid JSON: ${problem}`);
});

test("refuses in a program's file what the runtimes that read it refuse, without quoting it", () => {
  expect(() => parseStrictJson('{"a": 1,\n}', 'x.json')).toThrow(/x\.json is not valid JSON.*line 2/);
  expect(() => parseStrictJson('{"a": secret}', 'x.json')).toThrow(/Unexpected token 's'\.$/);
});

test.each([parseJson, parseStrictJson])('refuses deep nesting, but not brackets in strings', (parse) => {
  expect(() => parse('['.repeat(1e5) + ']'.repeat(1e5), 'x')).toThrow('past the limit of 64');
  expect(parse(JSON.stringify(`\\"${'['.repeat(100)}`), 'x')).toHaveLength(102);
});
