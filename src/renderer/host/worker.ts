import { connect, remote } from '../../core/api/rpc.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';
import { announceDeadlines, type Deadline } from '../../core/time-limit.ts';

/** In a web worker: offers `functions` to the page. As in the API, they can take a `Task` and callbacks. */
export function serveToPage(functions: object): void {
  announceDeadlines((deadline) => postMessage({ type: 'deadline', deadline }));
  connect(
    {
      send: (message) => postMessage(message),
      listen: (receive) => addEventListener('message', (event) => receive(event.data)),
    },
    functions,
  );
}

/** In the page: the functions that `worker` serves. Pass them plain data, with `$state.snapshot` where needed. */
export function connectWorker<Functions extends object>(worker: Worker): { call: Functions; end(): void } {
  const connection = connect({
    send: (message) => worker.postMessage(message),
    listen: (receive) => worker.addEventListener('message', (event) => receive(event.data)),
  });
  worker.addEventListener('error', (event) => {
    connection.close(new FaultlineError('job-crashed', `A worker stopped: ${event.message ?? 'it did not load.'}`));
  });
  const stop = (reason: FaultlineError): void => {
    connection.close(reason);
    worker.terminate();
  };
  enforceDeadlines(worker, stop);
  return { call: remote<Functions>(connection), end: () => stop(new FaultlineError('cancelled', 'Cancelled.')) };
}

function enforceDeadlines(worker: Worker, stop: (reason: FaultlineError) => void): void {
  let timer: ReturnType<typeof setTimeout> | undefined;
  worker.addEventListener('message', ({ data }: MessageEvent<{ type: string; deadline: Deadline | null }>) => {
    if (data.type !== 'deadline') return;
    clearTimeout(timer);
    if (!data.deadline) return;
    const { milliseconds, error } = data.deadline;
    timer = setTimeout(() => stop(new FaultlineError(error.code, error.message, error.details)), milliseconds);
  });
}

/** Ends `worker` with the work. Cancelling ends it too: one that is busy on the GPU cannot hear a cancel. */
export async function inOwnWorker<Functions extends object, Result>(
  worker: Worker,
  { signal }: Task,
  work: (functions: Functions) => Promise<Result>,
): Promise<Result> {
  const { call, end } = connectWorker<Functions>(worker);
  signal?.addEventListener('abort', end);
  try {
    signal?.throwIfAborted();
    return await work(call);
  } finally {
    end();
  }
}
