import type { Dependency } from '../../core/runtime/dependencies.ts';
import { api } from '../host/api.ts';
import { notifyError } from './toasts.svelte.ts';

/** The runtimes and Pythons of the host's machine. */
class Machine {
  /** Null until they have been looked for. */
  dependencies = $state.raw<Dependency[] | null>(null);
  isShown = $state(false);
  #hasLooked = false;

  lookOnce(): void {
    if (!this.#hasLooked) this.look();
  }

  look(): void {
    this.#hasLooked = true;
    api.system.findDependencies().then((found) => (this.dependencies = found), notifyError);
  }

  /** False while that is not known. */
  lacks(id: Dependency['id']): boolean {
    return this.dependencies?.find((dependency) => dependency.id === id)?.status === 'missing';
  }
}

export const machine = new Machine();
