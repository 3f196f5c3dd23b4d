import type { WindowRunner } from '../../../../core/api/diagnosis.ts';
import { connectWorker } from '../../../host/worker.ts';
import { windowAdapter } from '../../../shell/adapter.ts';
import CandidateWorker from './candidate-worker.ts?worker';

/** Each run has a worker and a device of its own, so a lost device or a cancelled run leaves nothing behind. */
export const runInWindow: WindowRunner = async (run, task) => {
  if (!(await windowAdapter)) return false;
  task.signal?.throwIfAborted();
  const worker = connectWorker<{ runCandidate: WindowRunner }>(new CandidateWorker());
  task.signal?.addEventListener('abort', worker.end);
  try {
    return await worker.call.runCandidate(run, task);
  } finally {
    worker.end();
  }
};
