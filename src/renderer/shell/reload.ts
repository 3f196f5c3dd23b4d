// The two sides of a reload: asking before work is lost, and taking up the work that is not.
import { api } from '../host/api.ts';
import { rejoining } from '../host/kept.ts';
import { runningJobs } from './job.svelte.ts';
import { registry } from './registry.ts';
import { notifyError } from './toasts.svelte.ts';

export function askBeforeLosingWork(event: BeforeUnloadEvent): void {
  if ([...runningJobs].some((job) => job.needsPage)) event.preventDefault();
}

/** Resolves when each view has its work back, not when that work ends. */
export async function resumeWork(): Promise<void> {
  for (const ticket of await api.work.unattended()) {
    Promise.try(registry.resumers[ticket.kind], ticket.state as never, rejoining(ticket)).catch(notifyError);
  }
}
