import { SvelteSet } from 'svelte/reactivity';
import { describeError, type ErrorInfo } from '../../core/errors.ts';
import type { Progress, Task } from '../../core/task.ts';
import { outlivesPage } from '../host/kept.ts';
import { notify } from './toasts.svelte.ts';

/** The status bar shows these, each with its progress and a cancel button. */
export const runningJobs = new SvelteSet<Job>();

/**
 * Long work as a view sees it. Show it with `<JobStatus {job} />`. Work goes on when its view is left: keep the job
 * and its result in a module to find them again on return.
 */
export class Job {
  title = $state('');
  running = $state(false);
  cancelling = $state(false);
  progress = $state.raw<Progress | null>(null);
  /** What the work knows of its answer so far. */
  finding = $state<string | null>(null);
  /** Why the last run failed. Being cancelled is no failure. */
  error = $state.raw<ErrorInfo | null>(null);
  #controller = new AbortController();

  /** Cancels any earlier run of this job. Resolves to undefined where the work fails or is cancelled. */
  async run<Result>(title: string, work: (task: Task) => Promise<Result>): Promise<Result | undefined> {
    this.#controller.abort();
    const controller = (this.#controller = new AbortController());
    const { signal } = controller;
    Object.assign(this, { title, running: true, cancelling: false, progress: null, finding: null, error: null });
    runningJobs.add(this);
    try {
      const result = await work({
        signal,
        onProgress: (progress) => signal.aborted || (this.progress = progress),
        onFinding: (finding) => signal.aborted || (this.finding = finding),
        onWarning: (message) => notify(message, 'warn'),
      });
      return this.#controller === controller ? result : undefined;
    } catch (error) {
      if (!signal.aborted) this.error = describeError(error);
      return undefined;
    } finally {
      if (this.#controller === controller) {
        this.running = false;
        runningJobs.delete(this);
      }
    }
  }

  cancel(): void {
    this.cancelling = true;
    this.#controller.abort();
  }

  /** Whether a reload now would lose work. */
  get needsPage(): boolean {
    return this.running && !this.cancelling && !outlivesPage(this.#controller.signal);
  }

  /** From 0 to 1; undefined where the work does not say. */
  get share(): number | undefined {
    const { done, total } = this.progress ?? {};
    return done !== undefined && total ? done / total : undefined;
  }
}
