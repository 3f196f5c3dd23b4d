import { simd, type Simd } from './module.ts';

/** As in simd/jobs.ts. */
export const JOB_KIND = { matmul: 0, attention: 1, energies: 2 } as const;

export interface SimdJob {
  kind: (typeof JOB_KIND)[keyof typeof JOB_KIND];
  /** In the order that the kernel lists them. */
  arguments: readonly number[];
  /** How many pieces threads can share out. */
  units: number;
  multiplications: number;
}

/** Hears of each job before it starts, and so can start helper threads once there is enough to do. */
export type SimdJobListener = (multiplications: number, instance: Simd) => void;

let listener: SimdJobListener | null = null;

export function setJobListener(next: SimdJobListener | null): void {
  listener = next;
}

/** Runs a job to its end, on this thread and on any helpers. */
export function runJob(job: SimdJob): void {
  const instance = simd();
  const { kernels } = instance;
  listener?.(job.multiplications, instance);
  instance.integers(kernels.JOB_KIND.value, 1)[0] = job.kind;
  instance.integers(kernels.JOB.value, job.arguments.length).set(job.arguments);
  if (!kernels.runJob(job.units)) throw new Error('A helper thread failed in the middle of a computation.');
}
