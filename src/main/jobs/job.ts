import { SHARE_ENV, Worker } from 'node:worker_threads';
import { connect } from '../../core/api/rpc.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';
import { entryPoint } from '../files/paths.ts';
import { watchNextThread } from '../gpu/thread-hold.ts';
import { openHistory } from '../history/history.ts';
import type { BegunRun } from '../history/run-begun.ts';
import type { Jobs } from './jobs.ts';

/** How long a cancelled job has to clean up after itself before its thread is ended. */
const CANCEL_GRACE_MS = 10_000;

/** As in cli/main.ts, which Electron does not run. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 24 };

const ENTRY = entryPoint('main/jobs/worker.ts', 'job-worker.js');

/**
 * The function of that name in `JOBS`, with the same signature, but run in a thread of its own for each call.
 * Callbacks among its arguments become asynchronous, and a `Task` as its last argument can cancel it.
 */
export function job<Name extends keyof Jobs>(name: Name): Jobs[Name] {
  return ((...args: unknown[]) => runInThread(name, args)) as Jobs[Name];
}

async function runInThread(name: string, args: unknown[]): Promise<unknown> {
  const gpuClosed = watchNextThread();
  // Dawn's Vulkan driver is chosen through the real environment, which a thread's own copy does not reach.
  const worker = new Worker(ENTRY, { workerData: name, env: SHARE_ENV, resourceLimits: RESOURCE_LIMITS });
  const begunRuns: BegunRun[] = [];
  const connection = connect(
    { send: (message) => worker.postMessage(message), listen: (receive) => worker.on('message', receive) },
    { runBegun: (run: BegunRun) => void begunRuns.push(run) },
  );
  const stopped = Promise.withResolvers<never>();
  const crash = (cause: string): void =>
    stopped.reject(new FaultlineError('job-crashed', `The work stopped before it finished: ${cause}`));
  worker.on('error', (error) => crash(error.message));
  worker.on('exit', (code) => crash(`its thread exited with code ${code}.`));

  const signal = (args.at(-1) as Task | undefined)?.signal;
  const giveUpSoon = (): void => {
    setTimeout(() => stopped.reject(new FaultlineError('cancelled', 'Cancelled.')), CANCEL_GRACE_MS).unref();
  };
  if (signal?.aborted) giveUpSoon();
  signal?.addEventListener('abort', giveUpSoon);
  try {
    return await Promise.race([connection.call(['run'], args), stopped.promise]);
  } catch (error) {
    endRuns(begunRuns, error);
    throw error;
  } finally {
    signal?.removeEventListener('abort', giveUpSoon);
    connection.close();
    void gpuClosed().then(() => worker.terminate());
  }
}

/** A thread that crashed, or ignored its cancel, leaves its runs open, and their process is still alive. */
function endRuns(runs: readonly BegunRun[], error: unknown): void {
  for (const { folder, id } of runs) {
    const history = openHistory(folder);
    if (history.getRun(id)?.status === 'running') history.failRun(id, error);
  }
}
