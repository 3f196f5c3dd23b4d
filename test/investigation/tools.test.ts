import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatCommand, withFlag, wordsOf } from '../../src/core/investigation/loops/command-line.ts';
import { describeRate, failureRate, pinEffect } from '../../src/core/investigation/loops/failure-rate.ts';
import { errorLine, symptomLine, symptomPattern } from '../../src/core/investigation/symptom.ts';
import { minimise, splitInput } from '../../src/core/investigation/tools/minimise.ts';
import { followShapes } from '../../src/core/investigation/tools/shapes.ts';
import { findTraceback, parseTraceback } from '../../src/core/investigation/tools/traceback.ts';
import { changedLeaves, withChanges } from '../../src/core/formats/json-leaves.ts';
import { compareLedgers } from '../../src/core/ledger/ledger.ts';

describe('tracebacks', () => {
  const places = (text: string) =>
    parseTraceback(text).frames.map(
      ({ file, line, name, isLibrary }) => `${file}:${line} ${name}${isLibrary ? ' (library)' : ''}`,
    );

  test('Python, chained: the first failure first, then its callers', () => {
    const text = `Traceback (most recent call last):\r
  File "C:\\my app\\main.py", line 9, in load\r
    return json.loads(text)\r
  File "/usr/lib/python3.11/json/__init__.py", line 346, in loads\r
json.decoder.JSONDecodeError: Expecting value\r
\r
During handling of the above exception, another exception occurred:\r
\r
Traceback (most recent call last):\r
  File "main.py", line 14, in <module>\r
ValueError: bad config`;
    expect(places(text)).toEqual([
      '/usr/lib/python3.11/json/__init__.py:346 loads (library)',
      'C:\\my app\\main.py:9 load',
      'main.py:14 <module>',
    ]);
    expect(parseTraceback(text).message).toBe('json.decoder.JSONDecodeError: Expecting value');
  });

  test('pytest', () => {
    const text =
      '____ test_total ____\ntests/test_shop.py:5: in test_total\n    total([])\nshop.py:2: in total\nE   IndexError: list index out of range';
    expect([parseTraceback(text).message, ...places(text)]).toEqual([
      'IndexError: list index out of range',
      'shop.py:2 total',
      'tests/test_shop.py:5 test_total',
    ]);
  });

  test('Node, with colours, URLs and anonymous frames', () => {
    const text = `\x1b[31mTypeError: x is not a function\x1b[0m
    at Cart.total (file:///srv/my%20app/cart.js:12:5)
    at async /srv/app (old)/main.js:3:1
    at Module._compile (node:internal/modules/cjs/loader:1554:14) {`;
    expect(places(text)).toEqual([
      '/srv/my app/cart.js:12 Cart.total',
      '/srv/app (old)/main.js:3 ',
      'node:internal/modules/cjs/loader:1554 Module._compile (library)',
    ]);
  });

  test('Go: only the goroutine that failed', () => {
    const text = `panic: runtime error: index out of range [3] with length 3

goroutine 1 [running]:
main.(*Cart).Total(0xc000012345, {0x1, 0x2})
\t/src/shop/cart.go:21 +0x1d
main.main()
\t/src/shop/main.go:8 +0x25

goroutine 6 [sleep]:
time.Sleep(0x1)
\t/usr/local/go/src/runtime/time.go:195 +0x125`;
    expect(places(text)).toEqual(['/src/shop/cart.go:21 main.(*Cart).Total', '/src/shop/main.go:8 main.main']);
  });

  test('other text is refused, and limits hold', () => {
    expect(() => parseTraceback('hello')).toThrow(/No frames/);
    expect(() => parseTraceback('x'.repeat(2 ** 20 + 1))).toThrow(/1 MiB/);
    expect(parseTraceback('    at f (a.js:1:1)\n'.repeat(2000)).frames).toHaveLength(500);
    expect(findTraceback(`at ${' ('.repeat(400_000)}`)).toBeNull();
  });
});

describe('the shape calculator', () => {
  // The shapes are PyTorch's for the same layers.
  test('follows a network, and marks where flooring drops input', () => {
    const steps = followShapes(
      'input 1x3x225x224\nconv out=64 kernel=7 stride=2 pad=3\npool kernel=3 stride=2\nconv kernel=3x1 dilation=2\nconcat axis=2 with=@3\nreshape 1, -1, 55',
    );
    expect(steps.map(({ shape }) => shape)).toEqual([
      [1, 3, 225, 224],
      [1, 64, 113, 112],
      [1, 64, 56, 55],
      [1, 64, 52, 55],
      [1, 64, 108, 55],
      [1, 6912, 55],
    ]);
    expect(steps[2].problems).toEqual([
      'Axis 3: 55.5 is floored to 55; no window covers the last 1 of the padded input.',
    ]);
    expect(steps[3].problems).toEqual([]);
  });

  test.each([
    ['input 1x8x25x25; pool kernel=2; upsample; concat with=@1', /Axis 2 is 24 here and 25/],
    ['input 2x10; reshape 3,-1', /20 values do not divide by 3/],
    ['input 1x6x4; conv kernel=1 groups=4', /6 channels do not divide/],
    ['input 1x1x4; conv kernel=5', /window spans 5/],
    ['input 1x1x4; conv kernel=1 stride=0', /stride needs/],
    ['input 1x1x4; conv kernel=1 strid=2', /does not take "strid=2"/],
    ['input 1x1x4; conv kernel=1 out=8x8', /out takes one number/],
    ['conv kernel=3', /Start with the input/],
  ])('stops at %s', (text, problem) => {
    expect(followShapes(text).at(-1)).toMatchObject({ shape: null, problems: [expect.stringMatching(problem)] });
  });
});

test('after minimising, removing any one part passes, for any rule of failure', async () => {
  const rule = fc.func(fc.boolean());
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 12 }), rule, async (count, isRed) => {
      const fails = (kept: number[]) => kept.length === count || isRed(kept.join());
      const kept = await minimise(count, async (indexes) => fails(indexes));
      expect(fails(kept)).toBe(true);
      expect(kept.filter((_, index) => fails(kept.toSpliced(index, 1)))).toEqual([]);
    }),
  );
});

test('an input is whole again from all of its parts', () => {
  for (const [text, unit] of [
    [' a  b\n c ', 'words'],
    ['a\r\n\nb', 'lines'],
    ['{"__proto__":{"a":1},"b":[2]}', 'keys'],
    ['{"a":{},"b":{"c":{},"d":1}}', 'keys'],
    ['[{"op":"add"},2]', 'keys'],
  ] as const) {
    const { labels, join } = splitInput(text, unit, 'input');
    expect(join([...labels.keys()])).toBe(text);
  }
});

test('a config is the working one with none of the changes, and the failing one with all', async () => {
  const { config } = fc.letrec((tie) => ({
    config: fc.dictionary(fc.constantFrom('a', 'b'), tie('value'), { noNullPrototype: true }),
    value: fc.oneof({ maxDepth: 3 }, fc.constantFrom(0, 1, null), tie('config')),
  }));
  await fc.assert(
    fc.property(config, config, (working, failing) => {
      expect(withChanges(working, failing, [])).toEqual(working);
      expect(withChanges(working, failing, changedLeaves(working, failing))).toEqual(failing);
    }),
    { numRuns: 1000 },
  );
});

test("a failure rate has Wilson's interval, and luck is not taken for a pin's effect", () => {
  expect(failureRate({ runs: 100, failures: 30 })).toEqual({
    rate: 0.3,
    low: expect.closeTo(0.2189, 4),
    high: expect.closeTo(0.3958, 4),
  });
  expect(failureRate({ runs: 10, failures: 0 })).toEqual({ rate: 0, low: 0, high: expect.closeTo(0.2775, 4) });
  expect(describeRate({ runs: 1000, failures: 1 })).toBe('1 of 1000 failed: 0.1% (95% interval 0.018% to 0.56%)');
  expect(pinEffect({ runs: 10, failures: 1 }, { runs: 10, failures: 0 })).toBe('unsure');
  expect(pinEffect({ runs: 40, failures: 12 }, { runs: 40, failures: 40 })).toBe('fixes');
});

test('two ledgers mark the first value that differs, also one that only one has', () => {
  const ledger = (...rows: string[]) => ({
    name: '',
    rows: rows.map((row) => ({ name: row[0], value: row[1], origin: '', transformation: '', consumer: '' })),
  });
  expect(compareLedgers(ledger('a1', 'a2', 'b3'), ledger('a1', 'a9', 'b4')).firstDifference).toBe(1);
  expect(compareLedgers(ledger('a1', 'c3'), ledger('a1', 'b2', 'c4')).rows[1]).toEqual({
    name: 'b',
    left: null,
    right: '2',
  });
  expect(compareLedgers(ledger('a1'), ledger('a1')).firstDifference).toBeNull();
});

test('a command keeps its words through quoting, and a shell line keeps the rest of its text', () => {
  const words = ['run', "it's", 'a "b"', '$HOME', '', '{"a": 1}'];
  expect(wordsOf(formatCommand(words))).toEqual(words);
  expect(withFlag('cd x && run --prompt "a b" 2>&1 | tail', '--prompt', '$(a)')).toBe(
    "cd x && run --prompt '$(a)' 2>&1 | tail",
  );
});

test('a guessed symptom matches the same error with other numbers and paths', () => {
  const pattern = new RegExp(symptomPattern(errorLine('starting\nKeyError: no row 12 in /tmp/a/b.csv (0x7f)\nexit'))!);
  expect([pattern.test('KeyError: no row 3 in /x/c.csv (0x10)'), pattern.test('KeyError: no column 3')]).toEqual([
    true,
    false,
  ]);
});

test("a symptom leaves out pytest's margin", () => {
  const output = '>       assert total == 7\nE       AssertionError: assert 3 == 7\n';
  expect(symptomLine({ kind: 'command', command: 'pytest' } as any, output)).toBe('AssertionError: assert 3 == 7');
});
