import { showPane } from '../../shell/layout.svelte.ts';

export interface ShellPlace {
  /** Left out for a shell outside any investigation. */
  investigation?: string;
  folder: string;
}

/** One shell for each investigation. `shown` is an index into `open`. */
export const shells = $state({ open: [] as ShellPlace[], shown: 0 });

export function openShell(place: ShellPlace): void {
  const index = shells.open.findIndex(
    ({ investigation, folder }) => investigation === place.investigation && folder === place.folder,
  );
  shells.shown = index < 0 ? shells.open.push(place) - 1 : index;
  showPane('terminal');
}
