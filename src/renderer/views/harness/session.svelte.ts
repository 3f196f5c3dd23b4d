import type { HarnessInput } from '../../../core/config/request.ts';
import type { HarnessResult } from '../../../core/harness/result.ts';
import type { PageRunner } from '../../../core/harness/page-runner.ts';
import type { Task } from '../../../core/task.ts';
import { api } from '../../host/api.ts';
import { inOwnWorker } from '../../host/worker.ts';
import RunnerWorker from '../../runner/worker.ts?worker';
import { Job } from '../../shell/job.svelte.ts';
import { draft } from './draft.svelte.ts';

const TITLES = { debug: 'Debugging', verify: 'Verifying', bench: 'Benchmarking' };

/** The running or last run. It outlives the view. */
class Session {
  readonly job = new Job();
  result = $state.raw<HarnessResult | null>(null);

  async run(): Promise<void> {
    this.result = null;
    const title = TITLES[draft.command.value];
    this.result = (await this.job.run(title, async (task) => runWithWindow(draft.input(), task))) ?? this.result;
  }

  /** Puts a run from history back into the editors, with its result. */
  async open(runId: string): Promise<void> {
    if (this.result?.runId === runId) return;
    this.result = null;
    const run = await this.job.run('Opening the run', () => api.history.getRun(runId));
    if (!run) return;
    draft.load(run.request as HarnessInput);
    this.result = run.result as HarnessResult | null;
    this.job.error = run.error;
  }
}

function runWithWindow(input: HarnessInput, task: Task): Promise<HarnessResult> {
  return inOwnWorker(new RunnerWorker(), task, ({ describe, runInference, checkKernels }: PageRunner) =>
    api.harness.run(input, { describe, runInference, checkKernels }, task),
  );
}

export const session = new Session();
