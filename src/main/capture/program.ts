import { createInterface } from 'node:readline';
import { execa } from 'execa';

interface ProgramOptions {
  signal?: AbortSignal;
  /** A file descriptor that takes both stdout and stderr. Without one, stderr is read by line. */
  output?: number;
  onLine?: (line: string) => void;
}

/** The exit code, or the signal that ended it. Null where there is no such program. No shell is involved. */
export async function runProgram(
  command: string,
  args: string[],
  { signal, output, onLine }: ProgramOptions,
): Promise<number | string | null> {
  signal?.throwIfAborted();
  // execa takes any descriptor, but its types know only the first few.
  const descriptor = output as 3 | undefined;
  const stdio = ['ignore', descriptor ?? 'ignore', descriptor ?? 'pipe'] as const;
  const program = execa(command, args, { cancelSignal: signal, stdio, buffer: false, reject: false });
  const { stderr } = program.nodeChildProcess;
  if (stderr) createInterface(stderr).on('line', (line) => onLine?.(line));
  const result = await program;
  signal?.throwIfAborted();
  if (result.code === 'ENOENT' || result.code === 'EACCES') return null;
  const ending = result.exitCode ?? result.signal;
  if (ending === undefined) throw result;
  return ending;
}
