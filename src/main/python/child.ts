// The Python process that runs Transformers. It takes seconds to start, so one serves every model, and waits a while for more.
import type { ChildProcess } from 'node:child_process';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { FaultlineError } from '../../core/errors.ts';
import { advance, type Task } from '../../core/task.ts';
import { withLine, type Ending } from '../capture/program.ts';
import { resourcePath } from '../files/paths.ts';
import { MISSING_PACKAGES, withAnyPython } from './find-python.ts';
import { messageReader, writeMessage, type ChildMessage } from './messages.ts';

const IDLE_MS = 120_000;
const IMPORT_FAILURE = /^(Import|ModuleNotFound)Error:/;

/** Gives what the child asks for in the middle of a request. */
export type Answerer = (question: ChildMessage) => Promise<Float32Array>;

export class PythonChild {
  isAlive = true;
  readonly #process: ChildProcess;
  readonly #ended: Promise<Ending>;
  readonly #next: () => Promise<ChildMessage | null>;
  #turn: Promise<unknown> = Promise.resolve();
  #idle: NodeJS.Timeout | undefined;

  /** The script ends when its stdin closes, which it does however this process ends. */
  constructor(python: string) {
    const program = execa(python, ['-B', resourcePath('reference', 'serve.py')], { buffer: false, reject: false });
    this.#process = program.nodeChildProcess;
    const [stdin, stdout, stderr] = this.#pipes();
    stdin.on('error', () => {});
    let lastLines: string[] = [];
    createInterface(stderr).on('line', (line) => (lastLines = withLine(lastLines, line)));
    this.#next = messageReader(stdout);
    this.#ended = program.then(({ code, exitCode, signal }) => {
      this.isAlive = false;
      return { exit: code === 'ENOENT' || code === 'EACCES' ? null : (exitCode ?? signal ?? null), lastLines };
    });
  }

  /** Null once it is ready, or else how it ended. */
  start(signal?: AbortSignal): Promise<Ending | null> {
    return this.#inTurn(signal, async () => ((await this.#next().catch(() => null)) ? null : this.#ended));
  }

  /** The reply's header has `error` where the child could not do it. */
  request(message: ChildMessage, answer: Answerer, signal?: AbortSignal): Promise<ChildMessage> {
    const [stdin] = this.#pipes();
    return this.#inTurn(signal, async () => {
      writeMessage(stdin, message);
      for (let reply = await this.#next(); reply; reply = await this.#next()) {
        if (!reply.header.ask) return reply;
        writeMessage(stdin, { header: {}, arrays: [await answer(reply)] });
      }
      throw stopped(await this.#ended);
    });
  }

  end(): void {
    this.isAlive = false;
    this.#process.kill('SIGKILL');
  }

  #pipes(): Socket[] {
    return [this.#process.stdin, this.#process.stdout, this.#process.stderr] as Socket[];
  }

  /** One exchange at a time. Only during one does the child keep this process alive. */
  #inTurn<Result>(signal: AbortSignal | undefined, exchange: () => Promise<Result>): Promise<Result> {
    const handles = [this.#process, ...this.#pipes()];
    const end = (): void => this.end();
    const run = async (): Promise<Result> => {
      signal?.throwIfAborted();
      clearTimeout(this.#idle);
      signal?.addEventListener('abort', end);
      for (const handle of handles) handle.ref?.();
      try {
        return await exchange();
      } catch (error) {
        // The child may be waiting for the rest of the exchange.
        end();
        throw error;
      } finally {
        for (const handle of handles) handle.unref?.();
        this.#idle = setTimeout(end, IDLE_MS).unref();
        signal?.removeEventListener('abort', end);
      }
    };
    const result = this.#turn.then(run).finally(() => signal?.throwIfAborted());
    this.#turn = result.catch(() => {});
    return result;
  }
}

function stopped({ exit, lastLines }: Ending): FaultlineError {
  const cause = exit === 'SIGKILL' ? 'It was killed, as happens when memory runs out.' : lastLines.join('\n');
  return new FaultlineError(
    'transformers-failed',
    `The Python process that runs Transformers ended (${exit}).\n${cause}`,
  );
}

let running: PythonChild | undefined;

export async function transformersChild(task: Task): Promise<PythonChild> {
  if (running?.isAlive) return running;
  advance(task, { label: 'Starting Transformers' });
  async function attempt(python: string): Promise<{ result: PythonChild } | Ending> {
    const child = new PythonChild(python);
    const ending = await child.start(task.signal);
    if (!ending) return { result: child };
    // A Transformers of another version may be there, and lack a part that the scripts import.
    return IMPORT_FAILURE.test(ending.lastLines.at(-1) ?? '') ? { ...ending, exit: MISSING_PACKAGES } : ending;
  }
  running = await withAnyPython(attempt, stopped);
  return running;
}
