<script lang="ts">
  import { describeBudget, describeDiskUse, totalUse } from '../../../core/history/disk-use.ts';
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
  <span class="muted" title="Copies and caches: {describeBudget(use.value)}">
    {count(use.value.runs, 'run')}, {formatBytes(totalUse(use.value))}
  </span>
  <Button onclick={() => (isAsking = true)}>Reclaim space</Button>
  {#if isAsking}
    <ConfirmDialog
      verb="Delete"
      disabled={job.running}
      onconfirm={reclaim}
      title="Reclaim space"
      onclose={() => (isAsking = false)}
    >
      <Facts facts={describeDiskUse(use.value)} />
      <p>
        This deletes the traces that no investigation holds, and caches that were not used for a day. Runs keep their
        results. Their tensors can then be inspected only where they can be computed again from the same files.
      </p>
      <label>
        <input type="checkbox" bind:checked={alsoOldRuns} />Also delete such runs that are over {OLD_DAYS} days old
      </label>
      <JobStatus {job} />
    </ConfirmDialog>
  {/if}
{/if}
