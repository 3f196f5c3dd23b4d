// Small helpers for what users type and read.
import { parseJson } from '../../core/formats/read-json.ts';

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const DATE = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const OLD_DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

/** The time of day for today, else the date. */
export function formatWhen(when: string | number): string {
  const date = new Date(when);
  const now = new Date();
  if (date.toDateString() === now.toDateString()) return TIME.format(date);
  return (date.getFullYear() === now.getFullYear() ? DATE : OLD_DATE).format(date);
}

export function formatDateAndTime(when: string): string {
  return new Date(when).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

/** Whether `text` holds each word of a search, in any order and letter case. */
export function matchesSearch(text: string, search: string): boolean {
  const lowered = text.toLowerCase();
  const words = search.toLowerCase().split(/\s+/);
  return words.every((word) => lowered.includes(word));
}

/** JSON as an editor shows it. */
export function prettyJson(json: unknown): string {
  return `${JSON.stringify(json, null, 2)}\n`;
}

/** An editor's runtime patch. Throws where it is not JSON. */
export function parsePatch(text: string): unknown {
  return text.trim() ? parseJson(text, 'The runtime patch') : {};
}

export function parseTags(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}
