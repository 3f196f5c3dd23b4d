import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { advance, type Progress, type Task } from '../../core/task.ts';

interface ProgramOptions {
  signal?: AbortSignal;
  /** A file descriptor that takes both stdout and stderr. Without one, stderr is read by line. */
  output?: number;
  onLine?: (line: string) => void;
  cwd?: string;
}

/** The exit code, or the signal that ended it. Null where there is no such program. No shell is involved. */
export async function runProgram(
  command: string,
  args: string[],
  { signal, output, onLine, cwd }: ProgramOptions,
): Promise<number | string | null> {
  signal?.throwIfAborted();
  // execa takes any descriptor, but its types know only the first few.
  const descriptor = output as 3 | undefined;
  const stdio = ['ignore', descriptor ?? 'ignore', descriptor ?? 'pipe'] as const;
  const program = execa(command, args, { cwd, cancelSignal: signal, stdio, buffer: false, reject: false });
  const { stderr } = program.nodeChildProcess;
  if (stderr) createInterface(stderr).on('line', (line) => onLine?.(line));
  const result = await program;
  signal?.throwIfAborted();
  if (result.code === 'ENOENT' || result.code === 'EACCES') return null;
  const ending = result.exitCode ?? result.signal;
  if (ending === undefined) throw result;
  return ending;
}

/** How a program ended. `exit` is null where there is no such program. */
export interface Ending {
  exit: number | string | null;
  /** Of its stderr, which say why it failed. */
  lastLines: string[];
}

const KEPT_LINES = 5;
const LONGEST_LINE = 500;

/** The last lines of a program's output, once it has written one more. */
export function withLine(lastLines: string[], line: string, most = KEPT_LINES): string[] {
  return line.trim() === '' ? lastLines : [...lastLines, line.slice(0, LONGEST_LINE)].slice(-most);
}

interface Watching {
  label: string;
  cwd?: string;
  /** Undefined for a line that tells of no progress. */
  progressIn: (line: string) => Progress | undefined;
  keptLines?: number;
}

/** Runs a program that tells of its progress on stderr. */
export async function runWatched(command: string, args: string[], watching: Watching, task: Task): Promise<Ending> {
  const { label, cwd, progressIn, keptLines } = watching;
  advance(task, { label });
  let lastLines: string[] = [];
  function onLine(line: string): void {
    const progress = progressIn(line);
    if (progress) task.onProgress?.(progress);
    else lastLines = withLine(lastLines, line, keptLines);
  }
  const exit = await runProgram(command, args, { signal: task.signal, onLine, cwd });
  return { exit, lastLines };
}

/** A recorder writes "step 2 of 5" as it goes. */
export function runRecorder(
  command: string,
  args: string[],
  { label, cwd }: Pick<Watching, 'label' | 'cwd'>,
  task: Task,
): Promise<Ending> {
  function progressIn(line: string): Progress | undefined {
    const [, done, total] = /^step (\d+) of (\d+)$/.exec(line) ?? [];
    return done === undefined ? undefined : { label, done: Number(done), total: Number(total) };
  }
  return runWatched(command, args, { label, cwd, progressIn }, task);
}
