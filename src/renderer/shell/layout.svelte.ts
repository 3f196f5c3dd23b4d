import { Remembered } from './remembered.svelte.ts';

export const sideBarOpen = new Remembered('sideBar.open', true);

/** The ID of the bottom pane's tab that is showing; empty while the pane is closed. */
export const openPane = new Remembered('pane.open', '');

export const palette = $state({ open: false });

export function showPane(id: string): void {
  openPane.value = id;
}

export function togglePane(id: string): void {
  openPane.value = openPane.value === id ? '' : id;
}
