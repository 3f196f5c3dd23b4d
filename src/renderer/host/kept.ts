// Work that belongs to the host, so that a reload neither ends it nor hides it.
import type { Api } from '../../core/api/api.ts';
import { remote, type Callable } from '../../core/api/rpc.ts';
import type { WorkTicket } from '../../core/api/work.ts';
import { newId } from '../../core/history/run.ts';
import type { Task } from '../../core/task.ts';
import { api } from './api.ts';

/** The signals of the tasks that the host would carry on with, were the page to go now. */
const safeTasks = new WeakSet<AbortSignal>();

export function outlivesPage(signal: AbortSignal): boolean {
  return safeTasks.has(signal);
}

/**
 * The API, for one long call that outlives the page: `kept('convert', request).library.convert(request, task)`.
 * The next page calls the `resumers` entry of that kind with `state`, which is plain data, and with an API on which the
 * same call joins the running one.
 */
export function kept(kind: string, state: unknown): Api {
  return keptApi(kind, state, null);
}

/** The API that a resumer is given. */
export function rejoining({ id, kind, state }: WorkTicket): Api {
  return keptApi(kind, state, id);
}

function keptApi(kind: string, state: unknown, runningId: string | null): Api {
  let toJoin = runningId;
  async function call(method: string[], args: unknown[]): Promise<unknown> {
    const task = args.at(-1) as Task;
    const { signal = new AbortController().signal } = task;
    const joins = toJoin !== null;
    const id = toJoin ?? newId();
    toJoin = null;

    const lent = args.slice(0, -1).map((arg) => (typeof arg === 'function' ? inPage(arg as Callable, signal) : arg));
    // The host's copy of this signal is aborted only by the end of the connection.
    lent.push({ ...task, signal: new AbortController().signal });
    const result = joins ? api.work.rejoin(id, method, ...lent) : api.work.start({ id, kind, state }, method, ...lent);
    // A lost connection also fails the call itself.
    const cancel = (): void => void api.work.cancel(id).catch(() => {});
    if (signal.aborted) cancel();
    signal.addEventListener('abort', cancel);
    safeTasks.add(signal);
    try {
      return await result;
    } finally {
      safeTasks.delete(signal);
      signal.removeEventListener('abort', cancel);
    }
  }
  return remote<Api>({ call });
}

/** A part of the work that the host hands back to the page, as a run on its WebGPU, would have to begin again. */
function inPage(part: Callable, signal: AbortSignal): Callable {
  return async (...values) => {
    safeTasks.delete(signal);
    try {
      return await part(...values);
    } finally {
      safeTasks.add(signal);
    }
  };
}
