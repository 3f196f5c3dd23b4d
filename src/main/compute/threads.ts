import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { setJobListener } from '../../core/compute/simd/jobs.ts';
import type { Simd } from '../../core/compute/simd/module.ts';
import { useWideVectors } from './wide-vectors.ts';

/** One core does about this many multiplications in the time that a thread takes to start. */
const WORTH_THREADS = 400e6;

/** All that a helper runs is in the SIMD module, so it loads no file and starts alike from source and from a build. */
const HELPER_SOURCE = `
  const { module, memory, thread } = process.getBuiltinModule('node:worker_threads').workerData;
  const kernels = new WebAssembly.Instance(module, { env: { memory } }).exports;
  for (;;) {
    try {
      kernels.help(thread);
    } catch {
      kernels.giveUpUnit();
    }
  }
`;

let users = 0;
let helpers: Worker[] = [];

/** Big products and comparisons of weights inside `work` use every core. Threads start only once there is enough to do. Calls may nest. */
export async function withAllCores<T>(work: () => Promise<T>, cores = availableParallelism()): Promise<T> {
  if (users++ === 0) startHelpersWhenBusy(cores);
  try {
    return await work();
  } finally {
    if (--users === 0) await stopHelpers();
  }
}

function startHelpersWhenBusy(cores: number): void {
  useWideVectors();
  let multiplicationsSoFar = 0;
  setJobListener((multiplications, instance) => {
    multiplicationsSoFar += multiplications;
    if (multiplicationsSoFar < WORTH_THREADS) return;
    setJobListener(null);
    const threads = Math.min(cores, instance.kernels.MAX_THREADS.value);
    for (let thread = 1; thread < threads; thread++) helpers.push(startHelper(instance, thread));
  });
}

function startHelper({ module, memory }: Simd, thread: number): Worker {
  const helper = new Worker(HELPER_SOURCE, { eval: true, execArgv: [], workerData: { module, memory, thread } });
  // A helper that cannot start has taken no work, and the other threads do its share.
  helper.on('error', () => {});
  return helper;
}

async function stopHelpers(): Promise<void> {
  setJobListener(null);
  const stopping = helpers;
  helpers = [];
  await Promise.all(stopping.map((helper) => helper.terminate()));
}
