import { connect, remote } from '../../core/api/rpc.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';

/** In a web worker: offers `functions` to the page. As in the API, they can take a `Task` and callbacks. */
export function serveToPage(functions: object): void {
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
  return {
    call: remote<Functions>(connection),
    end() {
      connection.close(new FaultlineError('cancelled', 'Cancelled.'));
      worker.terminate();
    },
  };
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
