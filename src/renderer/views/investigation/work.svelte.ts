import { mount, unmount } from 'svelte';
import type { Api } from '../../../core/api/api.ts';
import { FaultlineError } from '../../../core/errors.ts';
import type { Action, LoopTask, OpenRequest } from '../../../core/investigation/actions.ts';
import type { Investigation } from '../../../core/investigation/investigation.ts';
import type { Task } from '../../../core/task.ts';
import { api } from '../../host/api.ts';
import { kept } from '../../host/kept.ts';
import { Job } from '../../shell/job.svelte.ts';
import { openPane, showPane, togglePane } from '../../shell/layout.svelte.ts';
import { navigate } from '../../shell/navigation.svelte.ts';
import { pickPath } from '../../shell/pick-path.svelte.ts';
import { notifyError } from '../../shell/toasts.svelte.ts';
import { noteHistoryChange } from '../../host/live-history.svelte.ts';
import { writeLoopOutput } from '../terminal/loop-output.ts';
import Question from './Question.svelte';

/** A loop that is still printing after this long gets its pane opened. */
const WORTH_WATCHING_MS = 2000;

class OnScreen {
  investigation = $state.raw<Investigation>();
}
export const onScreen = new OnScreen();

export const openingJob = new Job();
// Never rendered from: a view asks for its own job once.
// eslint-disable-next-line svelte/prefer-svelte-reactivity
const jobs = new Map<string, Job>();

/** An investigation does one thing at a time, and goes on with it when its view is left. */
export function jobOf(id: string): Job {
  const job = jobs.get(id) ?? new Job();
  jobs.set(id, job);
  return job;
}

/** Null where the dialog is closed without an answer. */
async function askUser(title: string, text: string): Promise<boolean | null> {
  const { promise, resolve } = Promise.withResolvers<boolean | null>();
  const dialog = mount(Question, { target: document.body, props: { title, text, onanswer: resolve } });
  return promise.finally(() => unmount(dialog));
}

/** Runs work that runs loops. The pane that it opens for their output is closed again where it ends well. */
async function withLoopTask<Result>(job: Job, task: Task, work: (task: LoopTask) => Promise<Result>): Promise<Result> {
  const startedAt = performance.now();
  let pane: 'untouched' | 'opened' | 'was-open' = 'untouched';

  function onOutput(text: string): Promise<void> {
    if (pane === 'untouched' && performance.now() - startedAt > WORTH_WATCHING_MS) {
      pane = openPane.value ? 'was-open' : 'opened';
      if (pane === 'opened') showPane('loops');
    }
    return writeLoopOutput(text);
  }

  async function ask(question: string): Promise<boolean> {
    const answer = await askUser('The loop asks', question);
    if (answer !== null) return answer;
    job.cancel();
    throw new FaultlineError('cancelled', 'Cancelled.');
  }

  return work({ ...task, onOutput, ask }).then((result) => {
    if (pane === 'opened' && openPane.value === 'loops') togglePane('loops');
    return result;
  });
}

/**
 * Whether it was done. `make` may throw, for a form that is filled in wrongly: the job shows the error. `host` joins an
 * action that began before a reload.
 */
export async function act(id: string, title: string, make: () => Action, host?: Api): Promise<boolean> {
  const job = jobOf(id);
  const done = await job.run(title, async (task) => {
    const action = $state.snapshot(make()) as Action;
    const on = host ?? kept('act', { id, title, action });
    const perform = (chosen: Action): Promise<unknown> =>
      withLoopTask(job, task, (loopTask) => on.investigations.act(id, chosen, loopTask));
    try {
      return await perform(action);
    } catch (error) {
      if (!(error instanceof FaultlineError) || error.code !== 'repeats-not-allowed') throw error;
      const isAllowed = await askUser(
        'Repeat the command?',
        'Its side effects cannot be undone, and this step runs it again. Some steps run it many times.',
      );
      return isAllowed ? perform({ ...action, allowRepeats: true }) : undefined;
    }
  });
  noteHistoryChange();
  return done !== undefined;
}

async function openAfter(title: string, work: (task: Task) => Promise<string>): Promise<boolean> {
  const id = await openingJob.run(title, work);
  noteHistoryChange();
  if (id) navigate('investigation', { id });
  return id !== undefined;
}

/** Opens an investigation, and shows it. `openingJob` holds any error. */
export function investigate(make: () => OpenRequest, host?: Api): Promise<boolean> {
  return openAfter('Opening an investigation', (task) =>
    withLoopTask(openingJob, task, (loopTask) => {
      const request = $state.snapshot(make()) as OpenRequest;
      return (host ?? kept('investigate', request)).investigations.open(request, loopTask);
    }),
  );
}

/** For a button that has no place to show `openingJob`. */
export function reportOpeningError(): void {
  const { error } = openingJob;
  if (error) notifyError(new FaultlineError(error.code, error.message));
  openingJob.error = null;
}

export async function importBundle(given?: string): Promise<void> {
  const path = given ?? (await pickPath({ title: 'Import a bundle', kind: 'file' }));
  if (path) await openAfter('Importing the bundle', (task) => api.investigations.importBundle(path, task));
  reportOpeningError();
}
