// Ending a thread while Dawn owes it a result aborts the whole process, so a thread with a device open is waited for.
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

const KEY = 'faultline.open-devices';

/** Call it just before starting a worker. What it gives resolves once that worker has no Dawn device open. */
export function watchNextThread(): () => Promise<void> {
  const open = new Int32Array(new SharedArrayBuffer(4));
  setEnvironmentData(KEY, open);
  return async () => {
    for (let count = Atomics.load(open, 0); count > 0; count = Atomics.load(open, 0)) {
      await Atomics.waitAsync(open, 0, count).value;
    }
  };
}

/** Counts a device of this thread as open, until what it gives is called. */
export function holdThread(): () => void {
  const open = getEnvironmentData(KEY) as Int32Array | undefined;
  if (!open) return () => {};
  Atomics.add(open, 0, 1);
  return () => {
    Atomics.sub(open, 0, 1);
    Atomics.notify(open, 0);
  };
}
