import { parentPort } from 'node:worker_threads';
import { describeError, type ErrorInfo } from '../../core/errors.ts';
import type { JobResult } from '../../core/integrity/scan/run-job.ts';
import { scanFiles, type DiskJob } from './scan-files.ts';

export type ScanMessage = { bytes: number } | { result: JobResult } | { error: ErrorInfo };

const send = (message: ScanMessage): void => parentPort?.postMessage(message);

parentPort?.on('message', (job: DiskJob) => {
  try {
    const steps = scanFiles(job);
    let step = steps.next();
    for (; !step.done; step = steps.next()) send({ bytes: step.value });
    send({ result: step.value });
  } catch (error) {
    send({ error: describeError(error) });
  }
});
