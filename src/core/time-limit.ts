// A regular expression from a file or a user can backtrack for years, and no signal is heard while it does.
import { describeError, FaultlineError, type ErrorInfo } from './errors.ts';

interface TimeLimit {
  milliseconds: number;
  /** What is thrown when the time is up. */
  error(): FaultlineError;
}

/** What a web worker tells its page before limited work. After it, it tells null. */
export interface Deadline {
  milliseconds: number;
  error: ErrorInfo;
}

/** The little that is needed of Node, which is asked for as the program runs so that a page can load this file too. */
interface NodeProcess {
  getBuiltinModule(name: 'node:vm'): {
    createContext(): Record<string, unknown>;
    runInContext(code: string, context: object, options: Record<string, number | boolean>): unknown;
  };
  getBuiltinModule(name: 'node:worker_threads'): { isMainThread: boolean };
  emit(signal: 'SIGINT'): boolean;
}

/** Under a shorter limit Ctrl-C waits its turn: to hear it at once, Node takes the program's own handlers away. */
const PATIENCE_MS = 2000;

const node = (globalThis as { process?: unknown }).process as NodeProcess | undefined;
let context: Record<string, unknown> | undefined;
let announce: (deadline: Deadline | null) => void = () => {};

/** A web worker cannot stop its own work. Its page is told of each deadline, and ends a worker that misses one. */
export function announceDeadlines(listener: (deadline: Deadline | null) => void): void {
  announce = listener;
}

/** Runs synchronous work, and stops it wherever it is when the time is up. A call costs about 0.3 ms. */
export function withinTime<Result>(work: () => Result, limit: TimeLimit): Result {
  if (node) return withinTimeInNode(node, work, limit);
  announce({ milliseconds: limit.milliseconds, error: describeError(limit.error()) });
  try {
    return work();
  } finally {
    announce(null);
  }
}

function withinTimeInNode<Result>(node: NodeProcess, work: () => Result, limit: TimeLimit): Result {
  const vm = node.getBuiltinModule('node:vm');
  const timeout = Math.ceil(limit.milliseconds);
  const breakOnSigint = timeout > PATIENCE_MS && node.getBuiltinModule('node:worker_threads').isMainThread;
  context ??= vm.createContext();
  context.work = work;
  try {
    return vm.runInContext('work()', context, { timeout, breakOnSigint, displayErrors: false }) as Result;
  } catch (error) {
    const code = (error as { code?: unknown } | null)?.code;
    if (code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw limit.error();
    if (code !== 'ERR_SCRIPT_EXECUTION_INTERRUPTED') throw error;
    node.emit('SIGINT');
    throw new FaultlineError('cancelled', 'Cancelled.');
  } finally {
    context.work = undefined;
  }
}
