<script lang="ts">
  import { count, formatBytes } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import Facts from '../../components/Facts.svelte';
  import JobStatus from '../../components/JobStatus.svelte';
  import { api } from '../../host/api.ts';
  import { Job } from '../../shell/job.svelte.ts';
  import { notify } from '../../shell/toasts.svelte.ts';
  import { Live, noteHistoryChange } from '../../host/live-history.svelte.ts';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';

  const OLD_DAYS = 30;
  const DAY_MS = 24 * 60 * 60 * 1000;

  const use = new Live(() => api.history.diskUse());
  const job = new Job();
  let isAsking = $state(false);
  let alsoOldRuns = $state(false);

  async function reclaim(): Promise<void> {
    const before = alsoOldRuns ? new Date(Date.now() - OLD_DAYS * DAY_MS).toISOString() : undefined;
    const freed = await job.run('Reclaiming space', (task) => api.history.reclaim(before, task));
    if (freed === undefined) return;
    notify(`Freed ${formatBytes(freed)}.`);
    noteHistoryChange();
    isAsking = false;
  }
</script>

{#if use.value}
  {const { runs, database, traces, traceFiles, reclaimable } = $derived(use.value)}
  <span class="muted">{count(runs, 'run')}, {formatBytes(database + traces)}</span>
  <Button onclick={() => (isAsking = true)}>Reclaim space</Button>
  {#if isAsking}
    <ConfirmDialog
      verb="Delete"
      disabled={job.running}
      onconfirm={reclaim}
      title="Reclaim space"
      onclose={() => (isAsking = false)}
    >
      <Facts
        facts={{
          Database: formatBytes(database),
          Traces: `${formatBytes(traces)} in ${count(traceFiles, 'file')}`,
          Reclaimable: formatBytes(reclaimable),
        }}
      />
      <p>
        This deletes the traces that no investigation holds. Their runs keep their results, but their tensors can no
        longer be inspected.
      </p>
      <label>
        <input type="checkbox" bind:checked={alsoOldRuns} />Also delete such runs that are over {OLD_DAYS} days old
      </label>
      <JobStatus {job} />
    </ConfirmDialog>
  {/if}
{/if}
