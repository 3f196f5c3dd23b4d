// A job is a number of independent units. The thread that owns the memory starts it and works on it; helper threads,
// if there are any, take units as they come free. One job runs at a time.
import { attendUnit } from './attention';
import { measureRows } from './energies';
import { FAILED, JOB_KIND, scratchOf, UNCLAIMED, UNFINISHED } from './layout';
import { multiplyPanel } from './matmul';

enum Kind {
  Matmul,
  Attention,
  Energies,
}

/** Jobs follow each other within microseconds, and waking a sleeping thread takes longer. */
const SPINS_BEFORE_SLEEP = 20000;

/** A unit's number, or -1 where none is left. The job cannot end, nor its arguments change, until it is finished. */
function claimUnit(): i32 {
  while (true) {
    const left = atomic.load<i32>(UNCLAIMED);
    if (left == 0 || atomic.cmpxchg<i32>(UNCLAIMED, left, left - 1) == left) return left - 1;
  }
}

function finishUnit(): void {
  if (atomic.sub<i32>(UNFINISHED, 1) == 1) atomic.notify(UNFINISHED, 1);
}

function takeUnits(thread: i32): void {
  for (let unit = claimUnit(); unit >= 0; unit = claimUnit()) {
    const kind = load<i32>(JOB_KIND);
    if (kind == Kind.Matmul) multiplyPanel(unit, scratchOf(thread));
    else if (kind == Kind.Attention) attendUnit(unit, scratchOf(thread));
    else measureRows(unit, scratchOf(thread));
    finishUnit();
  }
}

function waitWhile(counter: usize, value: i32): void {
  for (let spin = 0; spin < SPINS_BEFORE_SLEEP; spin++) {
    if (atomic.load<i32>(counter) != value) return;
  }
  atomic.wait<i32>(counter, value, -1);
}

/** Returns when every unit is done: false if a helper gave one up. */
export function runJob(units: i32): bool {
  store<i32>(FAILED, 0);
  atomic.store<i32>(UNFINISHED, units);
  atomic.store<i32>(UNCLAIMED, units);
  if (units > 1) atomic.notify(UNCLAIMED, units - 1);
  takeUnits(0);
  for (let left = atomic.load<i32>(UNFINISHED); left > 0; left = atomic.load<i32>(UNFINISHED)) {
    waitWhile(UNFINISHED, left);
  }
  return !load<i32>(FAILED);
}

/** Waits for a job and works on it. A helper calls this in a loop. */
export function help(thread: i32): void {
  waitWhile(UNCLAIMED, 0);
  takeUnits(thread);
}

/** For a helper whose unit trapped, so that the owner does not wait for ever. */
export function giveUpUnit(): void {
  store<i32>(FAILED, 1);
  finishUnit();
}
