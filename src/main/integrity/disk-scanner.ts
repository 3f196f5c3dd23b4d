import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { FaultlineError } from '../../core/errors.ts';
import type { Folder } from '../../core/formats/byte-source.ts';
import { jobBytes, type ScanJob } from '../../core/integrity/scan/plan.ts';
import type { JobListener, Scanner } from '../../core/integrity/scan/read-artifact.ts';
import { pathOnDisk } from '../files/disk.ts';
import { entryPoint } from '../files/paths.ts';
import { createHasher } from './hashers.ts';
import { NO_RESULT, scanFiles, type DiskJob } from './scan-files.ts';
import type { ScanMessage } from './scan-worker.ts';

/** A thread reads about this much in twice the time that it takes to start. */
const BYTES_PER_THREAD = 96 * 2 ** 20;
/** Up to this much of each tensor is a sample that the caller's thread sums up, so other threads gain nothing on it. */
const UNSHARED_BYTES = 16 * 2 ** 10;
/** Each takes about 25 MB, and this many outrun any disk. */
const MOST_THREADS = 8;
/** A scan keeps this close behind or ahead of its file's hash, so that the disk is read once and the cache serves the other. */
const LEAD_BYTES = 256 * 2 ** 20;

const ENTRY = entryPoint('main/integrity/scan-worker.ts', 'scan-worker.js');

export function threadsFor(bytes: number, tensors = 0): number {
  const shareable = bytes - tensors * UNSHARED_BYTES;
  return Math.max(1, Math.min(availableParallelism(), MOST_THREADS, Math.floor(shareable / BYTES_PER_THREAD)));
}

/** With one thread, the work is done on the caller's own. */
export function diskScanner(folder: Folder, threads: number): Scanner {
  return {
    threads,
    createHasher,
    async run(jobs, listener) {
      const known = new Map<string, string>();
      const diskJobs: DiskJob[] = [];
      for (const job of jobs) {
        for (const { file } of job.spans) if (!known.has(file)) known.set(file, await pathOnDisk(folder, file));
        diskJobs.push({
          job,
          paths: Object.fromEntries(job.spans.map(({ file }) => [file, known.get(file) as string])),
        });
      }
      await (threads > 1 ? runInThreads(diskJobs, threads, listener) : runHere(diskJobs, listener));
    },
  };
}

async function runHere(jobs: DiskJob[], listener: JobListener): Promise<void> {
  for (const diskJob of jobs) {
    const steps = scanFiles(diskJob);
    try {
      let step = steps.next();
      for (; !step.done; step = steps.next()) {
        listener.onBytes(diskJob.job, step.value);
        await setImmediate();
      }
      listener.onResult(diskJob.job, step.value);
    } finally {
      // Closes its files if the listener cancelled.
      steps.return(NO_RESULT);
    }
  }
}

async function runInThreads(jobs: DiskJob[], threads: number, listener: JobListener): Promise<void> {
  if (jobs.length === 0) return;
  const queue = new JobQueue(jobs);
  const workers = Array.from({ length: Math.min(threads, jobs.length) }, () => new Worker(ENTRY));
  const running = new Map<Worker, ScanJob>();
  const { promise, resolve, reject } = Promise.withResolvers<undefined>();

  const dispatch = (): void => {
    for (const worker of workers.filter((each) => !running.has(each))) {
      const next = queue.take();
      if (!next) break;
      running.set(worker, next.job);
      worker.postMessage(next);
    }
    if (running.size === 0) resolve(undefined);
  };
  const receive = (worker: Worker, message: ScanMessage): void => {
    const job = running.get(worker) as ScanJob;
    if ('error' in message) throw new FaultlineError(message.error.code, message.error.message, message.error.details);
    if ('bytes' in message) {
      queue.advance(job, message.bytes);
      listener.onBytes(job, message.bytes);
    } else {
      running.delete(worker);
    }
    dispatch();
    if ('result' in message) listener.onResult(job, message.result);
  };

  for (const worker of workers) {
    worker.on('error', reject);
    worker.on('message', (message: ScanMessage) => {
      try {
        receive(worker, message);
      } catch (error) {
        reject(error);
      }
    });
  }
  try {
    dispatch();
    await promise;
  } finally {
    for (const worker of workers) worker.removeAllListeners('message');
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
}

/** Hands out jobs in order, but holds back a scan that is far ahead of its file's hash. */
class JobQueue {
  readonly #waiting: DiskJob[];
  /** How far each unfinished hash has got, by file. */
  readonly #hashed = new Map<string, number>();

  constructor(jobs: DiskJob[]) {
    this.#waiting = [...jobs];
    for (const { job } of jobs) {
      if (job.algorithms.length > 0 && jobBytes(job) > 0) this.#hashed.set(job.spans[0].file, 0);
    }
  }

  take(): DiskJob | undefined {
    const isDue = ({ job }: DiskJob): boolean =>
      job.spans[0].offset <= (this.#hashed.get(job.spans[0].file) ?? Infinity) + LEAD_BYTES;
    const index = this.#waiting.findIndex(isDue);
    return index < 0 ? undefined : this.#waiting.splice(index, 1)[0];
  }

  advance(job: ScanJob, bytes: number): void {
    const { file } = job.spans[0];
    if (job.algorithms.length > 0) this.#hashed.set(file, (this.#hashed.get(file) ?? 0) + bytes);
  }
}
