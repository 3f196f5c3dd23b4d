import type { CheckRequest, CheckResult, ShardStatus } from '../../../core/integrity/check-result.ts';
import type { LibraryEntry } from '../../../core/integrity/library-entry.ts';
import { api } from '../../host/api.ts';
import { Job } from '../../shell/job.svelte.ts';
import { notifyError } from '../../shell/toasts.svelte.ts';

class Models {
  /** Null until they have been loaded. */
  entries = $state.raw<LibraryEntry[] | null>(null);

  async refresh(): Promise<void> {
    await api.library.list().then((entries) => (this.entries = entries), notifyError);
  }
}

export const models = new Models();

/** An entry's check. It goes on when its page is left. */
class ModelCheck {
  readonly job = new Job();
  /** Of the check that is running. */
  shards = $state.raw<ShardStatus[]>([]);
  result = $state.raw<(CheckResult & { runId: string }) | null>(null);

  async run({ id, path, moreShards }: LibraryEntry, options: Pick<CheckRequest, 'against' | 'report'>): Promise<void> {
    this.shards = [];
    this.result = null;
    const onShards = (shards: ShardStatus[]): void => void (this.shards = shards);
    const result = await this.job.run(`Checking ${id}`, (task) =>
      api.library.check({ path, moreShards, ...options }, { ...task, onShards }),
    );
    if (result) this.result = result;
    await models.refresh();
  }

  /** With what it was last compared with. */
  repeat(entry: LibraryEntry): Promise<void> {
    return this.run(entry, { against: entry.against ?? undefined, report: entry.report ?? undefined });
  }

  /** Shows the latest saved check, which a command may have made, or runs a first one. */
  async show(entry: LibraryEntry): Promise<void> {
    const runId = entry.lastCheck?.runId;
    if (this.job.running || (runId && runId === this.result?.runId)) return;
    const saved = runId ? await api.history.getRun(runId).catch(() => null) : null;
    if (this.job.running) return;
    if (saved?.result) this.result = { ...(saved.result as CheckResult), runId: saved.id };
    else await this.repeat(entry);
  }
}

// eslint-disable-next-line svelte/prefer-svelte-reactivity -- nothing is drawn from its keys
const checks = new Map<string, ModelCheck>();

export function checkOf({ path }: LibraryEntry): ModelCheck {
  const check = checks.get(path) ?? new ModelCheck();
  checks.set(path, check);
  return check;
}

export async function removeModel(entry: LibraryEntry): Promise<void> {
  checks.get(entry.path)?.job.cancel();
  checks.delete(entry.path);
  await api.library.remove(entry.id);
  await models.refresh();
}
