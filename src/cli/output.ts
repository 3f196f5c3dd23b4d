import { describeError, FaultlineError } from '../core/errors.ts';
import { oneLine, printable, printableJson } from '../core/plain-text.ts';
import type { Progress, Task } from '../core/task.ts';
import { jsonPieces } from './json-pieces.ts';

export const EXIT = { green: 0, red: 1, noAnswer: 2 } as const;

/** What a command hands back to be printed. */
export interface CommandOutcome {
  result: unknown;
  exitCode: (typeof EXIT)[keyof typeof EXIT];
  /** The result for people. Not called under --json. */
  text: () => string;
  /** Where it ran. Default `node`. */
  surface?: string;
  /** The request with its defaults filled in, where that says more than the arguments. */
  request?: unknown;
}

/** Besides Ctrl-C. Windows sends SIGHUP when the console closes, and SIGBREAK for Ctrl-Break. */
export const STOP_SIGNALS = ['SIGTERM', 'SIGHUP', 'SIGBREAK'] as const;

const SCHEMA_VERSION = 1;
const PROGRESS_INTERVAL_MS = { terminal: 100, log: 2000 };

export function usageError(message: string): FaultlineError {
  return new FaultlineError('usage', message);
}

/** A reader that stops early, as `head` does, must not turn the exit code red. */
export function ignoreClosedPipes(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
  }
}

export function wantsJson(): boolean {
  const separator = process.argv.indexOf('--');
  return process.argv.slice(0, separator < 0 ? undefined : separator).includes('--json');
}

/** Runs a command with progress on stderr and Ctrl-C as cancel, prints its outcome or error, and sets the exit code. */
export async function runCommand(request: unknown, command: (task: Task) => Promise<CommandOutcome>): Promise<void> {
  const controller = new AbortController();
  const cancel = (): void => controller.abort();
  process.once('SIGINT', cancel);
  try {
    const task = { signal: controller.signal, onProgress: progressPrinter(), onWarning, onFinding };
    const outcome = await command(task).finally(clearProgress);
    const { result, surface = 'node' } = outcome;
    const reply = { ok: true, schemaVersion: SCHEMA_VERSION, surface, request: outcome.request ?? request, result };
    if (wantsJson()) await printJson(reply);
    else process.stdout.write(`${printable(outcome.text())}\n`);
    process.exitCode = outcome.exitCode;
  } catch (error) {
    printFailure(request, error);
  } finally {
    process.off('SIGINT', cancel);
  }
}

async function printJson(reply: object): Promise<void> {
  const write = (text: string): Promise<unknown> => new Promise((resolve) => process.stdout.write(text, resolve));
  for (const piece of jsonPieces(reply)) await write(piece);
  await write('\n');
}

export function printFailure(request: unknown, failure: unknown): void {
  const error = describeError(failure);
  if (wantsJson()) {
    const reply = {
      ok: false,
      schemaVersion: SCHEMA_VERSION,
      surface: error.details.surface ?? 'node',
      request,
      error,
    };
    process.stdout.write(`${printableJson(reply)}\n`);
  } else {
    // A message may quote a name that holds a line end, so only its first line starts at the margin.
    const message = printable(String(error.details.stack ?? error.message)).replaceAll('\n', '\n  ');
    process.stderr.write(`faultline: ${message}\n`);
  }
  process.exitCode = EXIT.noAnswer;
}

function progressPrinter(): (progress: Progress) => void {
  const interval = process.stderr.isTTY ? PROGRESS_INTERVAL_MS.terminal : PROGRESS_INTERVAL_MS.log;
  let lastPrinted = performance.now();
  return ({ label, done, total }) => {
    if (performance.now() - lastPrinted < interval) return;
    lastPrinted = performance.now();
    const share = done !== undefined && total ? ` ${Math.floor((100 * done) / total)}%` : '';
    const line = oneLine(label + share);
    clearProgress();
    process.stderr.write(process.stderr.isTTY ? line.slice(0, process.stderr.columns - 1) : `${line}\n`);
  };
}

function onWarning(message: string): void {
  printNote(`warning: ${message}`);
}

/** On stderr, so that stdout holds the result alone. */
export function printNote(message: string): void {
  clearProgress();
  process.stderr.write(`faultline: ${oneLine(message)}\n`);
}

function onFinding(finding: string): void {
  clearProgress();
  process.stderr.write(`faultline: so far: ${oneLine(finding)}\n`);
}

export function clearProgress(): void {
  if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
}
