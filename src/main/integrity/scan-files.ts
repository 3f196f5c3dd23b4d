import { closeSync, openSync, readSync } from 'node:fs';
import { FaultlineError } from '../../core/errors.ts';
import { requireRange } from '../../core/formats/byte-source.ts';
import type { ScanJob } from '../../core/integrity/scan/plan.ts';
import { runScanJob, type JobResult } from '../../core/integrity/scan/run-job.ts';
import { createHasher } from './hashers.ts';

/** A job, with the path of each file that it reads. */
export interface DiskJob {
  job: ScanJob;
  paths: Record<string, string>;
}

/** What a job that is ended early gives, and nobody reads. */
export const NO_RESULT: JobResult = { digests: [], parts: [] };

/** Progress is reported, and cancelling is noticed, after this many bytes. */
const STEP_BYTES = 8 * 2 ** 20;

/** Runs a job on this thread, yielding the bytes read since the last yield. */
export function* scanFiles({ job, paths }: DiskJob): Generator<number, JobResult> {
  const descriptors = new Map<string, number>();
  const read = (file: string, offset: number, target: Uint8Array): void => {
    const descriptor = descriptors.get(file) ?? openSync(paths[file], 'r');
    descriptors.set(file, descriptor);
    for (let done = 0; done < target.length;) {
      const bytesRead = readSync(descriptor, target, done, target.length - done, offset + done);
      if (bytesRead === 0) requireRange({ name: file, size: offset + done }, offset, target.length);
      done += bytesRead;
    }
  };
  const chunks = runScanJob(job, { read, createHasher });
  try {
    for (let bytes = 0; ;) {
      const step = chunks.next();
      if (step.done) {
        yield bytes;
        return step.value;
      }
      bytes += step.value;
      if (bytes < STEP_BYTES) continue;
      yield bytes;
      bytes = 0;
    }
  } catch (error) {
    if (!(error instanceof Error) || !('syscall' in error)) throw error;
    const path = paths[job.spans[0].file];
    throw new FaultlineError('unreadable', `Cannot read ${path}: ${error.message}. Check the disk, and try again.`, {
      path,
    });
  } finally {
    // A job that was cancelled still holds its buffer.
    chunks.return(NO_RESULT);
    for (const descriptor of descriptors.values()) closeSync(descriptor);
  }
}
