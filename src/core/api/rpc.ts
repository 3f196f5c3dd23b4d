import { describeError, FaultlineError, type ErrorInfo } from '../errors.ts';
import type { Progress } from '../task.ts';

/** A two-way pipe: a WebSocket, Electron's IPC or a worker's port. */
export interface Channel {
  send(message: unknown): void;
  listen(receive: (message: unknown) => void): void;
}

export interface Connection {
  /** Calls the other side's function at `path`, such as ['files', 'list']. */
  call(path: string[], args: unknown[]): Promise<unknown>;
  /** Fails this side's waiting calls with `reason`, and cancels the other side's running ones. */
  close(reason?: Error): void;
}

/** Where a function or a signal sat among a call's arguments. `key` is null for the argument itself. */
interface LiveArgument {
  id: number;
  kind: 'function' | 'signal';
  index: number;
  key: string | null;
  aborted?: boolean;
}

type Reply = { value: unknown } | { error: ErrorInfo };
export type Callable = (...args: unknown[]) => unknown;

/** A call's `target` is a path, or the ID of a live function. */
type Message =
  | { type: 'call'; id: number; target: string[] | number; args: unknown[]; lives: LiveArgument[] }
  | { type: 'reply'; id: number; reply: Reply }
  | { type: 'abort'; id: number };

const PROGRESS_INTERVAL_MS = 50;

/** Serves the functions in `local` to the other end of the channel, and calls those that it serves. */
export function connect(channel: Channel, local: object = {}): Connection {
  const lentFunctions = new Map<number, Callable>();
  const borrowedSignals = new Map<number, AbortController>();
  const waiting = new Map<number, (reply: Reply) => void>();
  let nextId = 0;
  let closedBy: Error | undefined;

  function send(message: Message): void {
    if (!closedBy) channel.send(message);
  }

  // Messages are acted on strictly in order: a cancel never overtakes its call, nor a reply the progress before it.
  channel.listen((received) => {
    const message = received as Message;
    if (message.type === 'reply') waiting.get(message.id)?.(message.reply);
    else if (message.type === 'abort') borrowedSignals.get(message.id)?.abort();
    else if (message.type === 'call') void answer(message);
  });

  async function call(target: string[] | number, args: unknown[]): Promise<unknown> {
    if (closedBy) throw closedBy;
    const callId = nextId++;
    const ended = new AbortController();
    const lives: LiveArgument[] = [];

    function lend(value: unknown, index: number, key: string | null): unknown {
      const id = nextId++;
      if (typeof value === 'function') {
        lentFunctions.set(id, value as Callable);
        lives.push({ id, kind: 'function', index, key });
      } else if (value instanceof AbortSignal) {
        value.addEventListener('abort', () => send({ type: 'abort', id }), { signal: ended.signal });
        lives.push({ id, kind: 'signal', index, key, aborted: value.aborted });
      } else {
        return value;
      }
      return null;
    }

    const plain = args.map((arg, index) =>
      isPlainObject(arg)
        ? Object.fromEntries(Object.entries(arg).map(([key, value]) => [key, lend(value, index, key)]))
        : lend(arg, index, null),
    );
    try {
      const reply = await new Promise<Reply>((settle) => {
        waiting.set(callId, settle);
        send({ type: 'call', id: callId, target, args: plain, lives });
      });
      if ('error' in reply) throw new FaultlineError(reply.error.code, reply.error.message, reply.error.details);
      return reply.value;
    } finally {
      ended.abort();
      waiting.delete(callId);
      for (const { id } of lives) lentFunctions.delete(id);
    }
  }

  function borrow({ id, kind, key, aborted }: LiveArgument): unknown {
    if (kind === 'signal') {
      const controller = new AbortController();
      borrowedSignals.set(id, controller);
      if (aborted) controller.abort();
      return controller.signal;
    }
    const callBack: Callable = (...args) => {
      const reply = call(id, args);
      // Most callbacks only notify, and nobody awaits them: a closed page must not crash its host.
      reply.catch(() => {});
      return reply;
    };
    return key === 'onProgress' ? throttled(callBack) : callBack;
  }

  async function answer({ id, target, args, lives = [] }: Message & { type: 'call' }): Promise<void> {
    try {
      for (const live of lives) {
        if (live.key === null) args[live.index] = borrow(live);
        else args[live.index] = { ...(args[live.index] as object), [live.key]: borrow(live) };
      }
      const run = typeof target === 'number' ? lentFunctions.get(target) : lookUp(local, target);
      send({ type: 'reply', id, reply: { value: await run?.(...args) } });
    } catch (error) {
      send({ type: 'reply', id, reply: { error: describeError(error) } });
    } finally {
      for (const live of lives) borrowedSignals.delete(live.id);
    }
  }

  return {
    call,
    close(reason = new FaultlineError('disconnected', 'The connection closed.')) {
      closedBy = reason;
      for (const controller of borrowedSignals.values()) controller.abort();
      for (const settle of waiting.values()) settle({ error: describeError(reason) });
    },
  };
}

/** An object whose methods, at any depth, are calls over the connection. */
export function remote<Shape extends object>(connection: Pick<Connection, 'call'>, path: string[] = []): Shape {
  return new Proxy(() => {}, {
    // Without `then`, awaiting the object or returning it from an async function is not taken for a call.
    get: (_, key) => (typeof key === 'string' && key !== 'then' ? remote(connection, [...path, key]) : undefined),
    apply: (_, __, args) => connection.call(path, args),
  }) as Shape;
}

export function lookUp(root: object, path: string[]): Callable {
  let found: unknown = root;
  for (const key of path) found = isPlainObject(found) && Object.hasOwn(found, key) ? found[key] : undefined;
  if (typeof found === 'function') return found as Callable;
  throw new FaultlineError('unknown-method', `There is no method ${path.join('.')}.`);
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Thins out the reports of one step. A new step, and a step's end, always pass. */
function throttled(report: Callable): (progress: Progress) => void {
  let last = { label: '', time: 0 };
  return (progress) => {
    const { label, done, total } = progress;
    if (label === last.label && done !== total && performance.now() - last.time < PROGRESS_INTERVAL_MS) return;
    last = { label, time: performance.now() };
    report(progress);
  };
}
