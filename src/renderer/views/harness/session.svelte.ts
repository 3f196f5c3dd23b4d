import type { HarnessInput } from '../../../core/config/request.ts';
import type { HarnessResult } from '../../../core/harness/result.ts';
import type { PageRunner } from '../../../core/harness/page-runner.ts';
import type { Task } from '../../../core/task.ts';
import { api } from '../../host/api.ts';
import { inOwnWorker } from '../../host/worker.ts';
import RunnerWorker from '../../runner/worker.ts?worker';
import { Job } from '../../shell/job.svelte.ts';
import { currentRoute, navigate } from '../../shell/navigation.svelte.ts';
import { draft } from './draft.svelte.ts';

const TITLES = { debug: 'Debugging', verify: 'Verifying', bench: 'Benchmarking' };

/** The running or last run. It outlives the view. */
class Session {
  readonly job = new Job();
  result = $state.raw<HarnessResult | null>(null);

  /** The ID of the past run whose editors started the job. Undefined for the user's own. */
  startedFrom = $state<string>();

  async run(pastRun?: string): Promise<void> {
    this.result = null;
    this.startedFrom = pastRun;
    const title = TITLES[draft.command.value];
    const result = await this.job.run(title, async (task) => runWithWindow(draft.input(), task));
    if (!result) return;
    if (!pastRun || !result.runId) this.result = result;
    else if (currentRoute().params.run === pastRun) navigate('harness', { run: result.runId });
  }
}

function runWithWindow(input: HarnessInput, task: Task): Promise<HarnessResult> {
  return inOwnWorker(new RunnerWorker(), task, ({ describe, runInference, checkKernels }: PageRunner) =>
    api.harness.run(input, { describe, runInference, checkKernels }, task),
  );
}

export const session = new Session();
