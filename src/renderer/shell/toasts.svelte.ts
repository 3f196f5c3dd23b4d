import { SvelteSet } from 'svelte/reactivity';
import { describeError } from '../../core/errors.ts';
import type { Tone } from '../components/tone.ts';

export interface Toast {
  message: string;
  tone: Tone;
}

const SHOWN_MS = 5000;

export const toasts = new SvelteSet<Toast>();

/** The IDs of the open modal boxes, in order. Whatever is outside the last is dimmed and inert, so it shows the toasts. */
export const openModals = new SvelteSet<string>();

/** A passing word in the window's corner. Errors stay until they are dismissed. */
export function notify(message: string, tone: Tone = 'good'): void {
  const toast = { message, tone };
  toasts.add(toast);
  if (tone !== 'bad') setTimeout(() => toasts.delete(toast), SHOWN_MS);
}

export function notifyError(error: unknown): void {
  const { code, message } = describeError(error);
  if (code !== 'cancelled' && code !== 'disconnected') notify(message, 'bad');
}
