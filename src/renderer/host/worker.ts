import { connect, remote } from '../../core/api/rpc.ts';
import { FaultlineError } from '../../core/errors.ts';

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
