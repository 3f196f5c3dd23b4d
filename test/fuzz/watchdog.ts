// A thread beside the parser's, which ends the process when one input takes too much time or memory.
import { writeSync } from 'node:fs';
import { workerData } from 'node:worker_threads';
import type { ChildMessage, ChildRequest } from './child.ts';

const { request, progress } = workerData as { request: ChildRequest; progress: Int32Array };

function processorSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function stop(detail: string) {
  writeSync(1, `${JSON.stringify({ kind: 'fault', detail } satisfies ChildMessage)}\n`);
  process.kill(process.pid, 'SIGKILL');
}

let watched = { number: NaN, since: 0 };
setInterval(() => {
  const number = Atomics.load(progress, 0);
  if (number !== watched.number) watched = { number, since: processorSeconds() };
  if (processorSeconds() - watched.since > request.secondsPerInput) stop(`Took too long (input ${number})`);
  if (process.memoryUsage.rss() > request.megabytes * 2 ** 20) stop(`Took too much memory (input ${number})`);
}, 50);
