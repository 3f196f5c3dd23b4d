import type { Dice } from '../dice.ts';

const AWKWARD_STRINGS = [
  ...['', ' ', '.', '..', '../outside.bin', '/', 'C:\\x', 'a/b', 'a\\b', '\0', '\n', '\r\n', '\u2028', '\ufeff'],
  ...['__proto__', 'constructor', 'toString', 'hasOwnProperty', 'length', 'null', 'NaN', 'nan', '-inf', '1e999', '-0'],
  ...[
    '\ud800',
    'é',
    '日本語',
    '🦉',
    '\x1b[31m',
    '\x1b]0;',
    '%',
    '%zz',
    '$&',
    '\\',
    '"',
    "'",
    '(',
    '[',
    '{',
    '*',
    '(?<',
    '...',
  ],
  ...['{{', '{% for', '{{ x.y.z() }}', '{% for i in range(10**9) %}{% endfor %}', '(a+)+$', '<script>'],
  ...['F16', 'BF16', 'Q4_K', 'Q8_0', 'I64', 'F64', 'BOOL', 'F4', 'IQ2_XS', 'llama', 'gemma3', 'gpt2', 'qwen2', 'qwen3'],
];

export function mutateString(text: string, dice: Dice): string {
  const at = dice.below(text.length + 1);
  const end = at + dice.skewedBelow(text.length - at + 1);
  return dice.pick([
    () => dice.pick(AWKWARD_STRINGS),
    () => text.slice(0, at) + dice.pick(AWKWARD_STRINGS) + text.slice(end),
    () => text.slice(0, at) + text.slice(end),
    () => text.slice(0, at),
    () => text.toUpperCase(),
    () => replaceMatch(text, /-?\d+(\.\d+)?/g, (digits) => String(dice.number(Number(digits))), dice),
    () => replaceMatch(text, /[A-Za-z_]+/g, () => dice.pick(text.match(/[A-Za-z_]+/g)!), dice),
    // Long repeats are what make a careless regular expression take quadratic time.
    () => text.slice(0, at) + text.slice(at, at + 1 + dice.below(6)).repeat(dice.skewedBelow(200_000)) + text.slice(at),
  ])();
}

function replaceMatch(text: string, pattern: RegExp, replace: (match: string) => string, dice: Dice) {
  const match = dice.pick([...text.matchAll(pattern)]);
  return match ? text.slice(0, match.index) + replace(match[0]) + text.slice(match.index + match[0].length) : text;
}

export function mutateLines(text: string, dice: Dice): string {
  const lines = text.split('\n');
  const at = dice.oneIn(3) ? dice.skewedBelow(lines.length) : dice.below(lines.length);
  const count = 1 + dice.skewedBelow(lines.length - at);
  const mutateLine = () => lines.with(at, mutateString(lines[at], dice));
  return dice
    .pick([
      mutateLine,
      mutateLine,
      mutateLine,
      () => lines.toSpliced(at, count),
      () => lines.toSpliced(dice.below(lines.length), 0, ...lines.slice(at, at + Math.min(count, 5000))),
      () => lines.with(at, dice.pick(lines)),
    ])()
    .join('\n');
}

/** The same text as another editor or shell would save it. */
export function saveDifferently(text: string, dice: Dice): Uint8Array {
  return dice.pick([
    () => Buffer.from(`\ufeff${text}`),
    () => Buffer.from(text.replaceAll('\n', '\r\n')),
    () => Buffer.from(`\ufeff${text}`, 'utf16le'),
    () => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
    () => Buffer.from(text, 'latin1'),
  ])();
}
