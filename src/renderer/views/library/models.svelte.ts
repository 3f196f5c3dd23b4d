import type { Api } from '../../../core/api/api.ts';
import type { ErrorInfo } from '../../../core/errors.ts';
import type { Recorded } from '../../../core/history/run.ts';
import type { CheckRequest, CheckResult, ShardStatus } from '../../../core/integrity/check-result.ts';
import type { LibraryEntry, ListedEntry } from '../../../core/integrity/library-entry.ts';
import { toneOf, type Tone } from '../../components/tone.ts';
import { api } from '../../host/api.ts';
import { kept } from '../../host/kept.ts';
import { watchFiles } from '../../host/watch-files.ts';
import { Job } from '../../shell/job.svelte.ts';
import { notifyError } from '../../shell/toasts.svelte.ts';

class Models {
  /** Null until they have been loaded. */
  entries = $state.raw<ListedEntry[] | null>(null);
  #asked = 0;
  #shown = 0;

  /** An older reply never replaces a newer. */
  async refresh(onError: (error: unknown) => void = notifyError): Promise<void> {
    const turn = ++this.#asked;
    const entries = await api.library.list().catch(onError);
    if (!entries || turn < this.#shown) return;
    this.#shown = turn;
    this.entries = entries;
  }

  /** Keeps the entries up to date, from an effect. It reports no failure, which the first `refresh` has done. */
  follow(): void {
    watchFiles();
    void this.refresh(() => {});
  }
}

export const models = new Models();

export function toneNow({ lastCheck, change }: ListedEntry): Tone {
  return change ? 'warn' : toneOf(lastCheck?.verdict ?? null);
}

export type ComparedWith = Pick<CheckRequest, 'against' | 'adapter' | 'report'>;

/** An entry's check. It goes on when its page is left. */
class ModelCheck {
  readonly job = new Job();
  /** Of the check that is running. */
  shards = $state.raw<ShardStatus[]>([]);
  result = $state.raw<Recorded<CheckResult> | null>(null);
  /** Why `result` is of the model alone, though it had been compared with something before. */
  comparisonError = $state.raw<ErrorInfo | null>(null);

  async run(entry: LibraryEntry, options: ComparedWith, host: Api = kept('check', { entry, options })): Promise<void> {
    const { id, path, moreShards } = entry;
    Object.assign(this, { shards: [], result: null, comparisonError: null });
    const onShards = (shards: ShardStatus[]): void => void (this.shards = shards);
    const result = await this.job.run(`Checking ${id}`, (task) =>
      host.library.check({ path, moreShards, ...options }, { ...task, onShards }),
    );
    if (result) this.result = result;
    await models.refresh();
  }

  /** With what it was last compared with. Where that is gone or damaged, the model still gets a verdict of its own. */
  async repeat(entry: LibraryEntry): Promise<void> {
    await this.run(entry, {
      against: entry.against ?? undefined,
      adapter: entry.adapter,
      report: entry.report ?? undefined,
    });
    const { error } = this.job;
    if (!error || !(entry.against || entry.report)) return;
    await this.run(entry, {});
    if (this.result) this.comparisonError = error;
  }

  /** Shows the latest saved check, which a command may have made, or runs a first one. */
  async show(entry: LibraryEntry): Promise<void> {
    const runId = entry.lastCheck?.runId;
    if (this.job.running || (runId && runId === this.result?.runId)) return;
    const saved = runId ? await api.history.getRun(runId).catch(() => null) : null;
    if (this.job.running) return;
    if (!saved?.result) return this.repeat(entry);
    this.result = { ...(saved.result as CheckResult), runId: saved.id, warnings: [] };
    this.comparisonError = null;
    this.job.error = null;
  }
}

// eslint-disable-next-line svelte/prefer-svelte-reactivity -- nothing is drawn from its keys
const checks = new Map<string, ModelCheck>();

export function checkOf({ id }: LibraryEntry): ModelCheck {
  const check = checks.get(id) ?? new ModelCheck();
  checks.set(id, check);
  return check;
}

export async function removeModel(entry: LibraryEntry): Promise<void> {
  checks.get(entry.id)?.job.cancel();
  checks.delete(entry.id);
  await api.library.remove(entry.id);
  await models.refresh();
}
