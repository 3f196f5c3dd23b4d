import { mount, unmount } from 'svelte';
import Confirmation from './Confirmation.svelte';

export interface ConfirmQuestion {
  title: string;
  /** What would be lost. */
  text: string;
  /** The words on the button that goes ahead. */
  verb: string;
}

/** A `ConfirmDialog` for code that has no view, as a command has none. Resolves to whether to go ahead. */
export function confirm(question: ConfirmQuestion): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const dialog = mount(Confirmation, { target: document.body, props: { ...question, onanswer: resolve } });
  return promise.finally(() => unmount(dialog));
}
