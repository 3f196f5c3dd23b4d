import { spawn, type ChildProcess } from 'node:child_process';
import { statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { spawn as crossSpawn } from 'cross-spawn';
import { FaultlineError } from '../../core/errors.ts';
import type { LoopTask } from '../../core/investigation/actions.ts';
import type { ShellStyle } from '../../core/investigation/loops/command-line.ts';
import { LOOP_LIMITS, type Command } from '../../core/investigation/loops/loop.ts';
import { RedactingStream } from '../../core/investigation/redaction/redacting-stream.ts';
import type { Redactor } from '../../core/investigation/redaction/redactor.ts';
import { killGroup, killTree } from './kill-tree.ts';
import { OutputLog, SymptomWatch } from './output-log.ts';

export const SHELL_STYLE: ShellStyle = process.platform === 'win32' ? 'windows' : 'posix';

/** How long a child of a finished command may keep its output open before it is ended. */
const STRAGGLER_GRACE_MS = 1000;
const START_FAILURES: Partial<Record<string, string>> = { ENOENT: 'it was not found', EACCES: 'it is not executable' };

export interface ProcessRequest {
  command: Command;
  folder: string;
  env: NodeJS.ProcessEnv;
  timeoutSeconds: number;
  redactor: Redactor;
  stdin?: string | Uint8Array;
  symptom?: string;
  /** `also`: keep stdout whole, to compare it. `only`: and leave it out of the output. */
  keepStdout?: 'also' | 'only';
}

export interface ProcessResult {
  /** Null where it was ended by a signal or by the time limit. */
  exitCode: number | null;
  timedOut: boolean;
  durationMs: number;
  /** Both streams, redacted and capped. */
  output: string;
  sawSymptom: boolean;
  /** Not redacted: never to be stored. */
  stdout: string;
}

export function requireFolder(folder: string): void {
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return;
  throw new FaultlineError('no-such-folder', `There is no folder ${folder}. Name one that exists.`, { path: folder });
}

async function start({ command, folder, env }: ProcessRequest): Promise<ChildProcess & { pid: number }> {
  requireFolder(folder);
  const options = {
    cwd: folder,
    env: { ...env, PWD: folder },
    detached: process.platform !== 'win32',
    windowsHide: true,
  };
  try {
    const child =
      typeof command === 'string'
        ? spawn(command, { ...options, shell: true })
        : crossSpawn(command[0], command.slice(1), options);
    await new Promise((resolve, reject) => child.once('spawn', resolve).on('error', reject));
    return child as ChildProcess & { pid: number };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const reason = START_FAILURES[code ?? ''] ?? message;
    const program = typeof command === 'string' ? 'The shell' : `"${command[0]}"`;
    throw new FaultlineError('cannot-start', `${program} cannot be started: ${reason}. Check the command and PATH.`);
  }
}

/** Runs a command to its end, its time limit or the task's cancelling; the last two end its whole process tree. */
export async function runProcess(request: ProcessRequest, task: LoopTask): Promise<ProcessResult> {
  task.signal?.throwIfAborted();
  const startedAt = performance.now();
  const child = await start(request);
  const exited = new Promise<number | null>((resolve) => child.once('exit', resolve));
  const reader = new OutputReader(request, task);
  const drained = Promise.all([reader.read(child.stdout, request.keepStdout), reader.read(child.stderr)]);
  // A command that never reads its input closes the pipe, which is no fault.
  child.stdin?.on('error', () => {}).end(request.stdin);

  let timedOut = false;
  const kill = (): void => killTree(child.pid);
  const timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, request.timeoutSeconds * 1000);
  task.signal?.addEventListener('abort', kill);
  if (task.signal?.aborted) kill();
  const exitCode = await exited;
  const durationMs = performance.now() - startedAt;
  clearTimeout(timer);
  task.signal?.removeEventListener('abort', kill);

  const isDrained = (): Promise<boolean> =>
    Promise.race([drained.then(() => true), delay(STRAGGLER_GRACE_MS, false, { ref: false })]);
  if (!(await isDrained())) {
    killGroup(child.pid);
    // One that left the group may still hold the pipes.
    if (!(await isDrained())) [child.stdout, child.stderr].forEach((stream) => stream?.destroy());
  }
  await drained;
  task.signal?.throwIfAborted();
  if (timedOut) await reader.note(`[Ended: it passed the time limit of ${request.timeoutSeconds} s.]`);
  else if (child.signalCode) await reader.note(`[Ended by ${child.signalCode}.]`);
  return { exitCode: timedOut ? null : exitCode, timedOut, durationMs, ...reader.result() };
}

class OutputReader {
  readonly #log = new OutputLog();
  readonly #request: ProcessRequest;
  readonly #task: LoopTask;
  #stdout = '';
  #sawSymptom = false;

  constructor(request: ProcessRequest, task: LoopTask) {
    this.#request = request;
    this.#task = task;
  }

  async read(stream: Readable | null, keep?: ProcessRequest['keepStdout']): Promise<void> {
    const redacting = new RedactingStream(this.#request.redactor);
    const watch = new SymptomWatch(this.#request.symptom);
    try {
      for await (const chunk of stream?.setEncoding('utf8') ?? []) {
        if (keep && this.#stdout.length <= LOOP_LIMITS.inputFile) this.#stdout += chunk;
        if (keep === 'only') continue;
        watch.add(chunk);
        await this.#show(redacting.push(chunk));
      }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error;
    }
    watch.add('', true);
    this.#sawSymptom ||= watch.seen;
    await this.#show(redacting.end());
  }

  /** Our own line, which a symptom such as "time limit" may match. */
  async note(text: string): Promise<void> {
    const { symptom } = this.#request;
    this.#sawSymptom ||= symptom !== undefined && new RegExp(symptom).test(text);
    await this.#show(`\n${text}\n`);
  }

  result(): Pick<ProcessResult, 'output' | 'sawSymptom' | 'stdout'> {
    if (this.#stdout.length > LOOP_LIMITS.inputFile) {
      throw new FaultlineError(
        'too-large',
        'The output is over 16 MiB, too much to compare. Make the command print less.',
      );
    }
    return { output: this.#log.text(), sawSymptom: this.#sawSymptom, stdout: this.#stdout };
  }

  async #show(text: string): Promise<void> {
    this.#log.add(text);
    // A reader that has gone away must not stop the run.
    if (text) await Promise.resolve(this.#task.onOutput?.(text)).catch(() => {});
  }
}
