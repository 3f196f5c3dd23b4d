import { pythonOfferIn, type PythonOffer } from '../core/api/python.ts';
import { describeError } from '../core/errors.ts';
import { printable } from '../core/plain-text.ts';
import type { Task } from '../core/task.ts';
import { formatBytes } from '../core/wording.ts';
import { dataFolder } from '../main/files/paths.ts';
import { clearProgress } from './output.ts';
import { askOnce, canAsk } from './person.ts';

/** Where the work lacks a Python and someone is at the terminal, offers to make one, and then does the work again. */
export async function offeringPython<Result>(task: Task, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    await setUpIfWanted(error, task);
    return work();
  }
}

/** Throws the failure again unless it is fixed. A setup that fails may have another offer to make. */
async function setUpIfWanted(failure: unknown, task: Task): Promise<void> {
  const error = describeError(failure);
  const offer = pythonOfferIn(error);
  if (!offer || !canAsk() || !(await agrees(error.message, offer, task))) throw failure;
  const { setUpPython } = await import('../main/python/set-up-python.ts');
  await setUpPython(offer.torch, task).catch((next: unknown) => setUpIfWanted(next, task));
}

function agrees(problem: string, { diskBytes }: PythonOffer, task: Task): Promise<boolean> {
  clearProgress();
  process.stderr.write(`${printable(problem)}\n`);
  return askOnce(`Download it now, and put about ${formatBytes(diskBytes)} in ${dataFolder()}?`, task);
}
