import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { advance, type Task } from '../../core/task.ts';
import type { Ending } from '../python/find-python.ts';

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

const KEPT_LINES = 5;

/** A recorder writes "step 2 of 5" to stderr as it goes. Its last other lines say why it failed. */
export async function runRecorder(
  command: string,
  args: string[],
  { label, cwd }: { label: string; cwd?: string },
  task: Task,
): Promise<Ending> {
  advance(task, { label });
  let lastLines: string[] = [];
  const onLine = (line: string): void => {
    const step = /^step (\d+) of (\d+)$/.exec(line);
    if (step) task.onProgress?.({ label, done: Number(step[1]), total: Number(step[2]) });
    else if (line.trim() !== '') lastLines = [...lastLines, line.slice(0, 500)].slice(-KEPT_LINES);
  };
  const exit = await runProgram(command, args, { signal: task.signal, onLine, cwd });
  return { exit, lastLines };
}
