import { api, onHostEvent } from '../../host/api.ts';

let version = $state(0);

export function noteHistoryChange(): void {
  version++;
}

/** Read in an effect, it makes the effect run again whenever any process writes to the history. */
export function followHistory(): number {
  return version;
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
    let [asked, shown] = [0, 0];
    $effect(() => {
      followHistory();
      const turn = ++asked;
      const show = (value: Value | undefined, error: unknown): void => {
        if (turn > shown) [shown, this.value, this.error] = [turn, value, error];
      };
      read().then(
        (value) => show(value, null),
        (error) => show(undefined, error),
      );
    });
  }
}
