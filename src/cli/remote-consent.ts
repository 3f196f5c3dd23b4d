import { describeError } from '../core/errors.ts';
import type { Task } from '../core/task.ts';
import { clearProgress, wantsJson } from './output.ts';
import { personAtKeyboard } from './person.ts';

/** Where the work would contact another machine and someone is at the terminal, asks, and then does it with their leave. */
export async function askingBeforeRemote<Result>(
  task: Task,
  work: (isAllowed: boolean) => Promise<Result>,
): Promise<Result> {
  try {
    return await work(false);
  } catch (failure) {
    const { code, details } = describeError(failure);
    if (code !== 'needs-consent' || !process.stdin.isTTY || !process.stderr.isTTY || wantsJson()) throw failure;
    clearProgress();
    const person = personAtKeyboard(task.signal ?? new AbortController().signal);
    if (!(await person.ask(`${details.question} Go on?`).finally(person.leave))) throw failure;
    return work(true);
  }
}
