import type { WindowRunner } from '../../../core/api/diagnosis.ts';
import { inOwnWorker } from '../../host/worker.ts';
import CandidateWorker from './candidate-worker.ts?worker';
import { windowAdapter } from '../../shell/window-adapter.ts';

/** Each run has a worker and a device of its own, so a lost device or a cancelled run leaves nothing behind. */
export const runInWindow: WindowRunner = async (run, task) => {
  if (!(await windowAdapter)) return false;
  return inOwnWorker(new CandidateWorker(), task, ({ runCandidate }: { runCandidate: WindowRunner }) =>
    runCandidate(run, task),
  );
};
