import { quote } from 'shlex';
import type { CommandLine } from './loop.ts';

export type ShellStyle = 'posix' | 'windows';

interface Word {
  text: string;
  start: number;
  end: number;
}

const WORD = /(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\[ "']|[^\s"'<>|;&])+/g;
const QUOTED_PART = /"((?:[^"\\]|\\.)*)"|'([^']*)'|\\([ "'])/g;

function quoteWord(word: string, style: ShellStyle = 'posix'): string {
  if (/^(?:[\w@+=:,./-]|\{input\})+$/.test(word)) return word;
  // cmd knows no single quotes.
  if (style === 'windows') return `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/(\\+)$/, '$1$1')}"`;
  return quote(word);
}

/** As it would be typed. */
export function formatCommand(command: CommandLine, style: ShellStyle = 'posix'): string {
  return typeof command === 'string' ? command : command.map((word) => quoteWord(word, style)).join(' ');
}

/** Enough of a shell's splitting to find the arguments in a line. Nothing is expanded. */
function splitLine(line: string): Word[] {
  return [...line.matchAll(WORD)].map((match) => ({
    text: match[0].replace(
      QUOTED_PART,
      (_, double?: string, single?: string, escaped?: string) =>
        double?.replace(/\\(["\\])/g, '$1') ?? single ?? escaped ?? '',
    ),
    start: match.index,
    end: match.index + match[0].length,
  }));
}

export function wordsOf(command: CommandLine): string[] {
  return typeof command === 'string' ? splitLine(command).map((word) => word.text) : command;
}

/** The command with some words changed. The rest of a shell line stays exactly as it was typed. */
export function mapWords<C extends CommandLine>(
  command: C,
  change: (word: string, index: number) => string,
  style: ShellStyle = 'posix',
): C {
  if (typeof command !== 'string') return command.map(change) as C;
  let line: string = command;
  for (const [index, word] of [...splitLine(command).entries()].reverse()) {
    const changed = change(word.text, index);
    if (changed !== word.text) line = line.slice(0, word.start) + quoteWord(changed, style) + line.slice(word.end);
  }
  return line as C;
}

export function appendWords<C extends CommandLine>(command: C, words: string[], style: ShellStyle = 'posix'): C {
  if (words.length === 0) return command;
  return (typeof command === 'string' ? `${command} ${formatCommand(words, style)}` : [...command, ...words]) as C;
}

/** The value of `--flag value` or `--flag=value`. */
export function flagValue(command: CommandLine, flag: string): string | undefined {
  const words = wordsOf(command);
  const index = words.findIndex((word) => word === flag || word.startsWith(`${flag}=`));
  if (index < 0) return undefined;
  return words[index] === flag ? words[index + 1] : words[index].slice(flag.length + 1);
}

export function withFlag<C extends CommandLine>(
  command: C,
  flag: string,
  value: string,
  style: ShellStyle = 'posix',
): C {
  if (flagValue(command, flag) === undefined) return appendWords(command, [flag, value], style);
  const words = wordsOf(command);
  const change = (word: string, index: number): string => {
    if (words[index - 1] === flag) return value;
    return word.startsWith(`${flag}=`) ? `${flag}=${value}` : word;
  };
  return mapWords(command, change, style);
}

/** A command as a loop. One of Faultline's own is run so that its result can be read, and not only its exit code. */
export function commandLoop(
  command: CommandLine,
): { kind: 'command'; command: CommandLine } | { kind: 'faultline'; command: string[] } {
  const [program, ...rest] = wordsOf(command);
  const needsShell = typeof command === 'string' && /[|&;<>$*~`]/.test(command.replace(/'[^']*'/g, ''));
  const isOwn = program === 'faultline' && /^(?:diagnose|check|debug|verify|bench)$/.test(rest[0] ?? '') && !needsShell;
  return isOwn ? { kind: 'faultline', command: rest } : { kind: 'command', command };
}
