<!-- @component A job's progress and cancel button while it runs, and its error if it failed. -->
<script lang="ts">
  import type { Job } from '../shell/job.svelte.ts';
  import Button from './Button.svelte';
  import ErrorNotice from './ErrorNotice.svelte';
  import ProgressBar from './ProgressBar.svelte';
  import Spinner from './Spinner.svelte';

  const { job }: { job: Job } = $props();
</script>

{#if job.running}
  <div class="job">
    <Spinner />
    <div class="grow">
      <p class="truncate">
        <strong>{job.title}</strong>
        <span class="muted">{job.cancelling ? 'Cancelling…' : (job.progress?.label ?? '')}</span>
      </p>
      <ProgressBar label={job.title} share={job.share} />
    </div>
    <Button disabled={job.cancelling} onclick={() => job.cancel()}>Cancel</Button>
  </div>
{:else}
  <ErrorNotice error={job.error} />
{/if}

<style>
  .job {
    display: flex;
    align-items: center;
    gap: var(--space-3);
    padding: var(--space-3) var(--space-4);
    border: 1px solid var(--border);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
  }

  p {
    margin-bottom: 6px;
  }

  strong {
    margin-right: var(--space-1);
  }
</style>
