import type { Entry, GitState } from './entries.ts';
import type { Investigation } from './investigation.ts';
import type { Loop } from './loops/loop.ts';

/** A run of Faultline's own reads a model's files. The repository that it was started in has no part in it. */
export function readsSource(loop: Loop | null): boolean {
  return loop?.kind !== 'faultline';
}

function isWithin(folder: string, path: string): boolean {
  const [outer, inner] = [folder, path].map((each) => `${each.replaceAll('\\', '/')}/`);
  return inner.startsWith(outer);
}

function isOpenedOnModel([opened, next]: Entry[]): boolean {
  if (next?.at !== opened.at) return false;
  return next.type === 'attached' || (next.type === 'loop' && !readsSource(next.loop));
}

/** The repository as it was at the opening. Null unless the investigation is about that source. */
export function openingSource({ entries, loop }: Investigation): GitState | null {
  const [opened] = entries;
  if (opened.type !== 'opened' || !opened.git || isOpenedOnModel(entries)) return null;
  const lastSet = entries.findLast((entry) => entry.type === 'loop')?.loop;
  const isThere = !lastSet || [opened.git.root, opened.triage.folder].some((each) => isWithin(each, lastSet.folder));
  return readsSource(loop) && isThere ? opened.git : null;
}

export function describeSource({ branch, head, status }: GitState): string {
  return `${branch} at ${head?.slice(0, 12) ?? 'no commit'}${status ? ', with uncommitted changes' : ''}`;
}
