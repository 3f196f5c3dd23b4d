import type { Run } from '../../core/history/run.ts';
import { api, onHostEvent } from './api.ts';

let version = $state(0);

export function noteHistoryChange(): void {
  version++;
}

onHostEvent('historyChanged', noteHistoryChange);
// Files change while the user is in another program, and with them what a stored verdict is worth.
addEventListener('focus', noteHistoryChange);
// A history that cannot be opened is reported by whichever view reads it.
api.history.watch().catch(() => {});

/** Something read from the history, kept up to date. Make it while a component starts. */
export class Live<Value> {
  value = $state.raw<Value>();
  error = $state.raw<unknown>(null);

  constructor(read: () => Promise<Value>) {
    // Replies may come faster than they are asked for or slower; an older one never replaces a newer.
    let asked = 0;
    let shown = 0;
    $effect(() => {
      // Reading it makes the effect run again whenever any process writes to the history.
      void version;
      const turn = ++asked;
      const show = (value: Value | undefined, error: unknown): void => {
        if (turn < shown) return;
        shown = turn;
        this.value = value;
        this.error = error;
      };
      read().then(
        (value) => show(value, null),
        (error) => show(undefined, error),
      );
    });
  }
}

/** A saved run, read again when its status changes and otherwise the same object. Undefined while `id` gives none. */
export function liveRun<Request, Result>(id: () => string | undefined): Live<Run<Request, Result> | undefined> {
  let run: Run | undefined;
  return new Live(async () => {
    const wanted = id();
    if (!wanted) return undefined;
    const now = await api.history.getState(wanted);
    if (run?.id !== now.id || run.status !== now.status) run = await api.history.getRun(now.id);
    return run as Run<Request, Result>;
  });
}
