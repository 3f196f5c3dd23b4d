<!-- @component Writes a file when its `save` is called, shows the progress, and asks before it replaces one. -->
<script lang="ts">
  import { FaultlineError } from '../../core/errors.ts';
  import type { ReportTarget } from '../../core/document/document.ts';
  import type { Task } from '../../core/task.ts';
  import type { Job } from '../shell/job.svelte.ts';
  import { notify } from '../shell/toasts.svelte.ts';
  import ConfirmDialog from './ConfirmDialog.svelte';
  import JobStatus from './JobStatus.svelte';

  interface Props {
    job: Job;
    /** Resolves to the path that it wrote. */
    write: (target: ReportTarget, task: Task) => Promise<string>;
    onsaved?: () => void;
  }

  const { job, write, onsaved }: Props = $props();

  /** A file that is in the way, until the user has said whether to replace it. */
  let existing = $state<string | null>(null);

  export async function save(path: string, overwrite = false): Promise<void> {
    existing = null;
    const written = await job.run('Exporting', (task) =>
      write({ path, overwrite }, task).catch((error: unknown) => {
        if (!(error instanceof FaultlineError) || !error.details.canOverwrite) throw error;
        existing = path;
      }),
    );
    if (!written) return;
    notify(`Wrote ${written}.`);
    onsaved?.();
  }
</script>

<JobStatus {job} />
{#if existing}
  {const path = $derived(existing)}
  <ConfirmDialog
    title="Replace the file?"
    verb="Replace"
    onconfirm={() => save(path, true)}
    onclose={() => (existing = null)}
  >
    <p>{path} already exists. What it holds would be lost.</p>
  </ConfirmDialog>
{/if}
