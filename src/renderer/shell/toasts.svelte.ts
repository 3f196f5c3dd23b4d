import { untrack } from 'svelte';
import { SvelteSet } from 'svelte/reactivity';
import { describeError } from '../../core/errors.ts';
import { inWindowWords } from '../../core/flag-words.ts';
import type { Tone } from '../components/tone.ts';

interface Toast {
  message: string;
  tone: Tone;
  /** The modal boxes that were open when it was raised. */
  modals: string[];
}

const SHOWN_MS = 5000;

export const toasts = new SvelteSet<Toast>();

/** The IDs of the open modal boxes, in order. */
export const openModals = new SvelteSet<string>();

/** Whatever is outside a modal box is dimmed and out of reach, so the box shows the toasts that were raised in it. */
export function modalOf({ modals }: Toast): string | undefined {
  return modals.findLast((id) => openModals.has(id));
}

/** A passing word in the window's corner. Errors stay until they are dismissed. */
export function notify(message: string, tone: Tone = 'good'): void {
  const toast = { message: inWindowWords(message), tone, modals: untrack(() => [...openModals]) };
  toasts.add(toast);
  if (tone !== 'bad') setTimeout(() => toasts.delete(toast), SHOWN_MS);
}

export function notifyError(error: unknown): void {
  const { code, message } = describeError(error);
  if (code !== 'cancelled' && code !== 'disconnected') notify(message, 'bad');
}
