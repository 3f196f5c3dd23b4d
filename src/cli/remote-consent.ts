import { describeError } from '../core/errors.ts';
import type { Task } from '../core/task.ts';
import { askOnce, canAsk } from './person.ts';

/** Where the work would contact another machine and someone is at the terminal, asks, and then does it with their leave. */
export async function askingBeforeRemote<Result>(
  task: Task,
  work: (isAllowed: boolean) => Promise<Result>,
): Promise<Result> {
  try {
    return await work(false);
  } catch (failure) {
    const { code, details } = describeError(failure);
    if (code !== 'needs-consent' || !canAsk()) throw failure;
    if (!(await askOnce(`${details.question} Go on?`, task))) throw failure;
    return work(true);
  }
}
