// Dawn polls for results on every turn of the event loop. That takes a whole core, which a software adapter needs.

/** A wait is left alone this long, so short ones end as promptly as before. */
const BUSY_MS = 3;
const NAP_MS = 0.5;

const neverSignalled = new Int32Array(new SharedArrayBuffer(4));
const patched = new WeakSet<GPUQueue>();

/** Makes the thread nap between polls while it waits for submitted work. Other events are at most one nap late. */
export function napWhileWaiting(queue: GPUQueue): void {
  const prototype: GPUQueue = Object.getPrototypeOf(queue);
  if (patched.has(prototype)) return;
  patched.add(prototype);
  const { onSubmittedWorkDone } = prototype;
  prototype.onSubmittedWorkDone = function (this: GPUQueue) {
    const start = performance.now();
    let turn = setImmediate(function nap() {
      if (performance.now() - start > BUSY_MS) Atomics.wait(neverSignalled, 0, 0, NAP_MS);
      turn = setImmediate(nap);
    });
    return onSubmittedWorkDone.call(this).finally(() => clearImmediate(turn));
  };
}
