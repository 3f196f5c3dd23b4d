import type { ChildProcess } from 'node:child_process';
import { statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { FaultlineError } from '../../core/errors.ts';
import type { LoopTask } from '../../core/investigation/actions.ts';
import type { ShellStyle } from '../../core/investigation/loops/command-line.ts';
import { LOOP_LIMITS, type CommandLine } from '../../core/investigation/loops/loop.ts';
import { RedactingStream } from '../../core/investigation/redaction/redacting-stream.ts';
import type { Redactor } from '../../core/investigation/redaction/redactor.ts';
import { killGroup, killTree } from './kill-tree.ts';
import { OutputLog } from './output-log.ts';
import { PatternWatch } from './pattern-watch.ts';

export const SHELL_STYLE: ShellStyle = process.platform === 'win32' ? 'windows' : 'posix';

/** How long a child of a finished command may keep its output open before it is ended. */
const STRAGGLER_GRACE_MS = 1000;
/** In characters. Less output than this is searched after the command has ended, so searching cannot slow it. */
const MOST_UNSEARCHED = 32 * 1024 * 1024;
const START_FAILURES: Partial<Record<string, string>> = { ENOENT: 'it was not found', EACCES: 'it is not executable' };

export interface ProcessRequest {
  command: CommandLine;
  folder: string;
  env: NodeJS.ProcessEnv;
  timeoutSeconds: number;
  redactor: Redactor;
  stdin?: string | Uint8Array;
  /** Patterns. The symptom is seen where the output matches all of them. */
  symptom: readonly string[];
  /** `also`: keep stdout whole, to compare it. `only`: and leave it out of the output. */
  keepStdout?: 'also' | 'only';
}

export interface ProcessResult {
  /** Null where it was ended by a signal or by the time limit. */
  exitCode: number | null;
  timedOut: boolean;
  durationMs: number;
  /** Faultline's own time, in searching the output. It is no part of `durationMs`. */
  searchMs: number;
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

/** `failure` says why it could not start. */
function start({ command, folder, env, stdin = '' }: ProcessRequest): {
  child: ChildProcess;
  failure(): Promise<Error>;
} {
  requireFolder(folder);
  const shell = typeof command === 'string';
  const [program, ...args] = shell ? [command] : command;
  if ([program, ...args].some((word) => word.includes('\0'))) {
    throw new FaultlineError('cannot-start', 'The command holds a NUL character. Take it out.');
  }
  const subprocess = execa(program, args, {
    shell,
    cwd: folder,
    env: { ...env, PWD: folder },
    extendEnv: false,
    input: stdin,
    detached: process.platform !== 'win32',
    buffer: false,
    reject: false,
  });
  async function failure(): Promise<Error> {
    const { code = '', originalMessage } = await subprocess;
    const problem = `${shell ? 'The shell' : `"${program}"`} cannot be started: ${START_FAILURES[code] ?? originalMessage}`;
    return new FaultlineError('cannot-start', `${problem}. Check the command and PATH.`);
  }
  return { child: subprocess.nodeChildProcess, failure };
}

/** Runs a command to its end, its time limit or the task's cancelling; the last two end its whole process tree. */
export async function runProcess(request: ProcessRequest, task: LoopTask): Promise<ProcessResult> {
  task.signal?.throwIfAborted();
  const startedAt = performance.now();
  const { child, failure } = start(request);
  const { pid } = child;
  if (pid === undefined) throw await failure();
  const kill = (): void => killTree(pid);
  const exited = new Promise<number | null>((resolve) => child.once('exit', resolve));
  const reader = new OutputReader(request, task);
  const drained = Promise.all([reader.read(child.stdout, request.keepStdout), reader.read(child.stderr)]);
  drained.catch(() => child.exitCode === null && child.signalCode === null && kill());

  let timedOut = false;
  let timer = setTimeout(checkTime, request.timeoutSeconds * 1000);
  // While its output is searched or redacted the command waits, and that time is not its own.
  function checkTime(): void {
    const leftMs =
      request.timeoutSeconds * 1000 + reader.searchMs + reader.redactionMs - (performance.now() - startedAt);
    timedOut = leftMs <= 0;
    if (timedOut) kill();
    else timer = setTimeout(checkTime, leftMs);
  }
  task.signal?.addEventListener('abort', kill);
  const exitCode = await exited;
  const durationMs = performance.now() - startedAt - reader.searchMs;
  clearTimeout(timer);
  task.signal?.removeEventListener('abort', kill);

  const isDrained = (): Promise<boolean> =>
    Promise.race([drained.then(() => true), delay(STRAGGLER_GRACE_MS, false, { ref: false })]);
  if (!(await isDrained())) {
    killGroup(pid);
    // One that left the group may still hold the pipes.
    if (!(await isDrained())) [child.stdout, child.stderr].forEach((stream) => stream?.destroy());
  }
  await drained;
  task.signal?.throwIfAborted();
  if (timedOut) await reader.note(`[Ended: it passed the time limit of ${request.timeoutSeconds} s.]`);
  else if (child.signalCode) await reader.note(`[Ended by ${child.signalCode}.]`);
  return { exitCode: timedOut ? null : exitCode, timedOut, durationMs, ...reader.result(), searchMs: reader.searchMs };
}

class OutputReader {
  /** Only for the output's start, so that a command which prints for ever still meets its time limit. */
  redactionMs = 0;
  readonly #log = new OutputLog();
  readonly #request: ProcessRequest;
  readonly #task: LoopTask;
  #characters = 0;
  readonly #watches: PatternWatch[] = [];
  #stdout = '';

  constructor(request: ProcessRequest, task: LoopTask) {
    this.#request = request;
    this.#task = task;
  }

  get searchMs(): number {
    return this.#watches.reduce((sum, { spentMs }) => sum + spentMs, 0);
  }

  async read(stream: Readable | null, keep?: ProcessRequest['keepStdout']): Promise<void> {
    const redacting = new RedactingStream(this.#request.redactor);
    const watch = this.#newWatch();
    try {
      for await (const chunk of stream?.setEncoding('utf8') ?? []) {
        if (keep && this.#stdout.length <= LOOP_LIMITS.inputFile) this.#stdout += chunk;
        if (keep === 'only') continue;
        watch.add(chunk);
        if (watch.backlog > MOST_UNSEARCHED) watch.search(false);
        const startedAt = performance.now();
        const redacted = redacting.push(chunk);
        this.#characters += chunk.length;
        if (this.#characters <= MOST_UNSEARCHED) this.redactionMs += performance.now() - startedAt;
        await this.#show(redacted);
      }
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error;
    }
    await this.#show(redacting.end());
  }

  /** Our own line, which a symptom such as "time limit" may match. */
  async note(text: string): Promise<void> {
    this.#newWatch().add(text);
    await this.#show(`\n${text}\n`);
  }

  result(): Pick<ProcessResult, 'output' | 'sawSymptom' | 'stdout'> {
    if (this.#stdout.length > LOOP_LIMITS.inputFile) {
      throw new FaultlineError(
        'too-large',
        'The output is over 16 MiB, too much to compare. Make the command print less.',
      );
    }
    for (const watch of this.#watches) watch.search(true);
    const { symptom } = this.#request;
    const isSeen = (pattern: string): boolean => this.#watches.some(({ seen }) => seen.has(pattern));
    return { output: this.#log.text(), sawSymptom: symptom.length > 0 && symptom.every(isSeen), stdout: this.#stdout };
  }

  #newWatch(): PatternWatch {
    const watch = new PatternWatch(this.#request.symptom);
    this.#watches.push(watch);
    return watch;
  }

  async #show(text: string): Promise<void> {
    this.#log.add(text);
    // A reader that has gone away must not stop the run.
    if (text) await Promise.resolve(this.#task.onOutput?.(text)).catch(() => {});
  }
}
