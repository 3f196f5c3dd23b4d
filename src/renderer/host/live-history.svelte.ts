import { api, onHostEvent } from './api.ts';

let version = $state(0);

export function noteHistoryChange(): void {
  version++;
}

onHostEvent('historyChanged', noteHistoryChange);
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
