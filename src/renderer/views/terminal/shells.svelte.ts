import type { Api } from '../../../core/api/api.ts';
import { newId } from '../../../core/history/run.ts';
import { Draft } from '../../shell/draft.svelte.ts';
import { showPane } from '../../shell/layout.svelte.ts';

export interface ShellPlace {
  /** Left out for a shell outside any investigation. */
  investigation?: string;
  folder: string;
}

export interface OpenShell {
  /** Its name in the API. */
  terminal: string;
  place: ShellPlace;
  /** For a shell that was running before a reload: the API on which it is joined. */
  host?: Api;
}

/** One shell for each investigation. */
class Shells {
  open = $state.raw<OpenShell[]>([]);
  readonly #seen = new Draft('terminal', { shown: '', lastCommands: {} as Record<string, string> }).value;

  get shown(): OpenShell | undefined {
    return this.open.find(({ terminal }) => terminal === this.#seen.shown) ?? this.open.at(-1);
  }

  set shown({ terminal }: OpenShell) {
    this.#seen.shown = terminal;
  }

  /** By the shell's name. */
  get lastCommands(): Record<string, string> {
    return this.#seen.lastCommands;
  }

  add(shell: OpenShell): OpenShell {
    this.open = [...this.open, shell];
    return shell;
  }
}

export const shells = new Shells();

export function openShell({ investigation, folder }: ShellPlace): void {
  const open = shells.open.find(({ place }) => place.investigation === investigation && place.folder === folder);
  shells.shown = open ?? shells.add({ terminal: newId(), place: { investigation, folder } });
  showPane('terminal');
}
