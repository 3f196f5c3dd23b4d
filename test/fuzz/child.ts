// Runs one target's inputs in order until it is stopped, and prints a line before and after each.
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { makeInput, tryInput } from './inputs.ts';
import { writeFiles } from './seeds.ts';
import { TARGETS } from './targets.ts';

export interface ChildRequest {
  target: string;
  seedFolders: string[];
  firstNumber: number;
  /** In milliseconds since 1970. */
  deadline: number;
  /** Processor time, since a busy machine stretches any other kind. */
  secondsPerInput: number;
  megabytes: number;
  /** Where set, the first input is only written to this folder. */
  saveIn?: string;
}

export type ChildMessage =
  | { kind: 'start'; number: number }
  | { kind: 'result' | 'refused'; processorSeconds: number }
  | { kind: 'fault'; detail: string };

const request: ChildRequest = JSON.parse(process.argv[2]);
/** Waits until the line has left: the next input may never let the event loop turn, and a full pipe refuses a direct write. */
const send = (message: ChildMessage) =>
  new Promise((sent) => process.stdout.write(`${JSON.stringify(message)}\n`, sent));

const target = TARGETS[request.target];
const seeds = await target.seeds(request.seedFolders);
if (seeds.length === 0) throw new Error(`There is no seed for ${request.target}.`);
const progress = new Int32Array(new SharedArrayBuffer(4));
new Worker(new URL('./watchdog.ts', import.meta.url), { workerData: { request, progress } }).unref();

if (request.saveIn) {
  writeFiles(request.saveIn, makeInput(seeds, request.firstNumber).input.files);
  process.exit(0);
}

for (let number = request.firstNumber; number === request.firstNumber || Date.now() < request.deadline; number++) {
  // Whatever a WeakRef points to is kept until the event loop turns, and files in memory never make it turn.
  await setImmediate();
  Atomics.store(progress, 0, number);
  await send({ kind: 'start', number });
  const before = process.cpuUsage();
  try {
    const kind = await tryInput(target, seeds, number);
    // Pages that were set aside and never written do not show in the watchdog's figure.
    const { arrayBuffers } = process.memoryUsage();
    if (arrayBuffers > request.megabytes * 2 ** 20) {
      await send({ kind: 'fault', detail: 'Set aside too much memory' });
      break;
    }
    const { user, system } = process.cpuUsage(before);
    await send({ kind, processorSeconds: (user + system) / 1e6 });
  } catch (error) {
    await send({ kind: 'fault', detail: error instanceof Error ? String(error.stack) : `Threw ${String(error)}` });
  }
}
process.exit(0);
