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

/** The line of a failing output that says best what went wrong. Empty where there is no output. */
export function errorLine(output: string): string {
  const lines = plainText(output)
    .split('\n')
    .map((line) => line.trim().slice(0, 300))
    .filter(Boolean);
  const found = ERROR_LINES.map((pattern) => lines.find((line) => pattern.test(line))).find(Boolean);
  return found ?? lines.at(-1) ?? '';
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

/** A pattern for the line that says best what went wrong, where there is such a line. */
export function guessPattern(output: string): string | undefined {
  const pattern = symptomPattern(errorLine(output));
  return pattern && new RegExp(pattern, 'm').test(plainText(output)) ? pattern : undefined;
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
    .find((line) => pattern?.test(line));
  const line = matching?.trim() || errorLine(output) || `${describeLoop(loop)} fails`;
  return shorten(line.replace(PYTEST_MARGIN, ''), 300);
}
