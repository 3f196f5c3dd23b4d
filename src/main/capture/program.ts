import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

interface ProgramOptions {
  signal?: AbortSignal;
  /** A file descriptor that takes both stdout and stderr. Without one, stderr is read by line. */
  output?: number;
  onLine?: (line: string) => void;
}

/** The exit code, or the signal that ended it. Null where there is no such program. No shell is involved. */
export function runProgram(
  command: string,
  args: string[],
  { signal, output, onLine }: ProgramOptions,
): Promise<number | string | null> {
  signal?.throwIfAborted();
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, {
      signal,
      stdio: ['ignore', output ?? 'ignore', output ?? 'pipe'],
      windowsHide: true,
    });
    if (child.stderr) createInterface(child.stderr).on('line', (line) => onLine?.(line));
    child.on('error', (error: NodeJS.ErrnoException) =>
      error.code === 'ENOENT' || error.code === 'EACCES' ? resolve(null) : reject(error),
    );
    child.on('close', (code, killedBy) => resolve(code ?? killedBy));
  });
}
