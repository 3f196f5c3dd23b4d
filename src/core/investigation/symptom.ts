import { escapePattern, plainText, shorten } from '../plain-text.ts';
import { describeLoop } from './loops/describe-loop.ts';
import type { Loop } from './loops/loop.ts';
import { REDACTED } from './redaction/redactor.ts';

/** The most telling first. */
const ERROR_LINES = [
  /^(?:E +|Uncaught )?(?:[\w.]*(?:Error|Exception)(?: \[\w+\])?: \S|panic: |fatal error: )/,
  /^(?:--- FAIL|not ok |FAIL(?:ED)?\b|[✖✗×] )/,
  /\b(?:error|fatal|failed|failure|expected|exception|mismatch)\b/i,
];

/** How test runners head a failed test. Group 1 is the part that stays the same from run to run. */
const TEST_HEADINGS: [line: RegExp, pattern: (name: string) => string][] = [
  [/^[✖✗✘×] (.+?) \(?[\d.]+ ?m?s\)?$/, (name) => `[✖✗✘×] ${name} \\(?[\\d.]+ ?m?s`],
  [/^not ok \d+ - (.+)/, (name) => `not ok \\d+ - ${name}$`],
  [/^_{3,} (.+) _{3,}$/, (name) => `_ ${name} _`],
  [/^FAILED (\S+::\S+)/, (name) => `FAILED ${name}(?!\\S)`],
  [/^(?:FAIL|ERROR): (test\w* \(\S+\))/, (name) => `(?:FAIL|ERROR): ${name}`],
  [/^FAIL +(.+ > .+)/, (name) => `FAIL +${name}$`],
  [/^● (?!Console$)(.+)/, (name) => `● ${name}$`],
  [/^--- FAIL: (\S+)/, (name) => `--- FAIL: ${name} `],
  [/^---- (\S+) stdout ----$/, (name) => `---- ${name} stdout`],
];

/** It starts at a root, so it differs in a temporary worktree. */
const ABSOLUTE_PATH = /((?<!\S)(?:[A-Z]:)?[\\/]\S+[\\/]\S+)/;

/** The test never got as far as checking anything: it lacks a module, a name or a program, or does not compile. */
const CANNOT_RUN = new RegExp(
  [
    /Cannot find (?:module|package)|does not provide an export named|Failed to (?:load url|resolve import)/,
    /ModuleNotFoundError|ImportError|module '[^']+' has no attribute|unexpected keyword argument/,
    /SyntaxError|is not a (?:function|constructor)|is not defined|\[build failed\]|could not compile|error TS\d+/,
    /undefined reference to|command not found|: not found$/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'm',
);

/** In characters. Only a line's start is ever shown. */
const LONGEST_SEARCHED_LINE = 2000;
const PYTEST_MARGIN = /^E +/;

const IRREVERSIBLE = new RegExp(
  [
    /\b(?:drop|truncate) (?:table|database)\b|\bdelete from\b/,
    /\bgit push\b|\b(?:npm|cargo|yarn|pnpm) publish\b|\btwine upload\b/,
    /\b(?:terraform|kubectl|pulumi|helm) (?:apply|destroy|delete|up|install|upgrade)\b/,
    /\b(?:run|make) (?:deploy|migrate)\b|\bdb:(?:migrate|drop|reset)\b|\bsendmail\b/,
    /^DELETE http|-X ?DELETE\b/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'i',
);

function linesOf(output: string): string[] {
  return plainText(output)
    .split('\n')
    .map((line) => line.trim().slice(0, 300))
    .filter(Boolean);
}

/** The line of a failing output that says best what went wrong. Empty where there is no output. */
export function errorLine(output: string): string {
  const lines = linesOf(output);
  const found = ERROR_LINES.map((pattern) => lines.find((line) => pattern.test(line))).find(Boolean);
  return found ?? lines.at(-1) ?? '';
}

/** Whether the output holds an exception or a failed test, and not just some words. */
export function namesItsFailure(output: string): boolean {
  const line = errorLine(output);
  return ERROR_LINES.slice(0, 2).some((pattern) => pattern.test(line)) || testAround(output, line) !== undefined;
}

/** The line that shows that a test could not run. */
export function cannotRunLine(output: string): string | undefined {
  return linesOf(output).find((line) => CANNOT_RUN.test(line));
}

/** The failed test in whose part of the output this text stands: the nearest heading above it, or else below. */
function testAround(output: string, text: string): { name: string; pattern: string } | undefined {
  const lines = linesOf(output);
  const at = lines.findIndex((line) => line.includes(text));
  if (at < 0) return undefined;
  for (const line of [...lines.slice(0, at + 1).reverse(), ...lines.slice(at + 1)]) {
    for (const [heading, patternOf] of TEST_HEADINGS) {
      const name = heading.exec(line)?.[1];
      if (!name || name.includes(REDACTED)) continue;
      const parts = name.split(ABSOLUTE_PATH).map((part, index) => (index % 2 === 1 ? '\\S+' : escapePattern(part)));
      const pattern = patternOf(parts.join(''));
      if (new RegExp(pattern, 'm').test(plainText(output))) return { name, pattern };
    }
  }
  return undefined;
}

/** Matches the line, whatever its numbers, paths and secrets: those change as a failure is minimised or bisected. */
export function symptomPattern(line: string): string | undefined {
  const parts = line
    .slice(0, 160)
    .split(new RegExp(`(\\S*(?:[\\\\/]|${REDACTED})\\S*|-?\\b(?:0x[\\da-f]+|\\d[\\w.]*))`));
  const pattern = parts.map((part, index) => (index % 2 === 1 ? '\\S+' : escapePattern(part))).join('');
  // One wildcard a word: with several, as for "1:2:3:4", a failing match tries every way to share the word among them.
  const merged = pattern.replace(/\\S\+\S*\\S\+/g, '\\S+');
  return /[A-Za-z]{3}/.test(merged) ? merged.replace(/^\\S\+/, '') : undefined;
}

/** What tells a failure from others. The output must match both. */
interface SymptomPatterns {
  pattern?: string;
  failingTest?: string;
}

/** Those of the line that says best what went wrong, where there is such a line, and of the test that it belongs to. */
export function guessPatterns(output: string): SymptomPatterns {
  const line = errorLine(output);
  const pattern = symptomPattern(line);
  if (!pattern || !new RegExp(pattern, 'm').test(plainText(output))) return {};
  return { pattern, failingTest: testAround(output, line)?.pattern };
}

/** Null where the failure is not plainly the bug: a symptom was stated, and the output does not show it. */
export function patternsOfSymptom(symptom: string, output: string): SymptomPatterns | null {
  if (symptom === '' || symptom === failureLine(output)) return guessPatterns(output);
  if (!output.includes(symptom)) return null;
  return { pattern: escapePattern(symptom), failingTest: testAround(output, symptom)?.pattern };
}

function failureLine(output: string): string {
  const line = errorLine(output);
  const name = testAround(output, line)?.name;
  const message = line.replace(PYTEST_MARGIN, '');
  return shorten(name && !line.includes(name) ? `${name}: ${message}` : message, 300);
}

/** A guess from the command's words, which the user can overrule either way. */
export function looksIrreversible(loop: Loop): boolean {
  return loop.kind !== 'faultline' && loop.kind !== 'manual' && IRREVERSIBLE.test(describeLoop(loop));
}

/** A failure in one line: the one that the loop's pattern matches, or else the most telling. */
export function symptomLine(loop: Loop, output: string): string {
  const pattern = loop.symptom ? new RegExp(loop.symptom) : null;
  const matching = plainText(output)
    .split('\n')
    .find((line) => pattern?.test(line.slice(0, LONGEST_SEARCHED_LINE)));
  const line =
    matching?.trim().replace(PYTEST_MARGIN, '') ||
    failureLine(output) ||
    `${describeLoop({ ...loop, env: undefined })} fails`;
  return shorten(line, 300);
}
