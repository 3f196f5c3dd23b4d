<!-- @component Takes dropped files and folders, or asks for one when it is pressed. -->
<script lang="ts">
  import FolderInput from '@lucide/svelte/icons/folder-input';
  import { droppedPaths } from '../host/drop.ts';
  import { Job } from '../shell/job.svelte.ts';
  import { pickPath } from '../shell/pick-path.svelte.ts';
  import JobStatus from './JobStatus.svelte';

  interface Props {
    title: string;
    hint: string;
    /** On one line. */
    compact?: boolean;
    onpaths: (paths: string[]) => unknown;
  }

  const { title, hint, compact = false, onpaths }: Props = $props();

  const copying = new Job();
  let hovering = $state(false);

  async function ondrop({ dataTransfer }: DragEvent): Promise<void> {
    hovering = false;
    if (!dataTransfer?.files.length) return;
    await copying.run('Opening the drop', async (task) => onpaths(await droppedPaths(dataTransfer, task)));
  }

  async function browse(): Promise<void> {
    const path = await pickPath({ title: 'Open a file or folder', kind: 'any' });
    if (path) await copying.run('Opening', async () => onpaths([path]));
  }
</script>

<button
  type="button"
  class={{ hovering, compact }}
  ondragover={() => (hovering = true)}
  ondragleave={() => (hovering = false)}
  {ondrop}
  onclick={browse}
>
  <FolderInput size={22} strokeWidth={1.6} />
  <strong>{title}</strong>
  <span class="muted small">{hint}</span>
</button>
<JobStatus job={copying} />

<style>
  button {
    display: flex;
    flex-direction: column;
    align-items: center;
    justify-content: center;
    gap: var(--space-1);
    width: 100%;
    padding: var(--space-5);
    border: 1.5px dashed var(--border-strong);
    border-radius: var(--radius-large);
    text-align: center;
  }

  .compact {
    flex-flow: row wrap;
    gap: 0 var(--space-2);
    padding: var(--space-4);
  }

  button:hover,
  .hovering {
    border-color: var(--accent);
    background: var(--accent-tint);
  }
</style>
