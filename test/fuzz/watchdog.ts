// A thread beside the parser's, which ends the process when one input takes too much time, memory or disk.
import { readdirSync, statSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { workerData } from 'node:worker_threads';
import { DISK_MEGABYTES } from './caps.ts';
import type { ChildMessage, ChildRequest } from './child.ts';

const { request, progress } = workerData as { request: ChildRequest; progress: Int32Array };

function processorSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function stop(detail: string) {
  try {
    writeSync(1, `${JSON.stringify({ kind: 'fault', detail } satisfies ChildMessage)}\n`);
  } finally {
    // The pipe may be full, or its reader gone.
    process.kill(process.pid, 'SIGKILL');
  }
}

/** The temporary folder is this process's own. */
function scratchBytes() {
  const names = readdirSync(tmpdir(), { recursive: true, encoding: 'utf8' });
  return names.reduce((sum, name) => sum + (statSync(join(tmpdir(), name), { throwIfNoEntry: false })?.size ?? 0), 0);
}

let watched = { number: NaN, since: 0 };
setInterval(() => {
  const number = Atomics.load(progress, 0);
  if (number !== watched.number) watched = { number, since: processorSeconds() };
  if (processorSeconds() - watched.since > request.secondsPerInput) stop(`Took too long (input ${number})`);
  if (process.memoryUsage.rss() > request.megabytes * 2 ** 20) stop(`Took too much memory (input ${number})`);
}, 50);
setInterval(() => {
  if (scratchBytes() > DISK_MEGABYTES * 2 ** 20) stop(`Took too much disk (input ${watched.number})`);
}, 1000);
