import type { Progress, Task } from '../../core/task.ts';

export interface HeadStart<Result> {
  /** Resolves at the work's first progress, or at its end. */
  underWay: Promise<unknown>;
  /** Its progress is told from this call on, starting with the latest. */
  finish(): Promise<Result>;
  /** Resolves once it has stopped. */
  cancel(): Promise<void>;
}

/** Starts work that will most likely be wanted. The caller must either finish it or cancel it. */
export function headStart<Result>(work: (task: Task) => Promise<Result>, task: Task): HeadStart<Result> {
  const unwanted = new AbortController();
  const firstProgress = Promise.withResolvers<undefined>();
  let isWanted = false;
  let latest: Progress | undefined;
  const running = work({
    ...task,
    signal: AbortSignal.any([unwanted.signal, task.signal ?? unwanted.signal]),
    onProgress(progress) {
      latest = progress;
      firstProgress.resolve(undefined);
      if (isWanted) task.onProgress?.(progress);
    },
  });
  const ended = Promise.allSettled([running]);
  return {
    underWay: Promise.race([firstProgress.promise, ended]),
    finish() {
      isWanted = true;
      if (latest) task.onProgress?.(latest);
      return running;
    },
    async cancel() {
      unwanted.abort();
      await ended;
    },
  };
}
