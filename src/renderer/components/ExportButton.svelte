<!-- @component Writes the report of a saved check or diagnosis. -->
<script lang="ts">
  import FileOutput from '@lucide/svelte/icons/file-output';
  import { EXPORT_FORMATS, findExportFormat } from '../../core/export/formats.ts';
  import { api } from '../host/api.ts';
  import { Job } from '../shell/job.svelte.ts';
  import { pickPath } from '../shell/pick-path.svelte.ts';
  import Button from './Button.svelte';
  import Dialog from './Dialog.svelte';
  import FileSaver from './FileSaver.svelte';

  const { runId }: { runId: string } = $props();

  const job = new Job();
  let isOpen = $state(false);
  let saver = $state<FileSaver>();

  async function saveAs(ending: string): Promise<void> {
    const path = await pickPath({
      title: 'Export the report',
      kind: 'save',
      defaultPath: `faultline-${runId}${ending}`,
    });
    if (path) await saver?.save(findExportFormat(path) ? path : path + ending);
  }
</script>

<Button icon={FileOutput} onclick={() => (isOpen = true)}>Export</Button>

{#if isOpen}
  <Dialog title="Export" onclose={() => (isOpen = false)}>
    <div class="formats">
      {#each EXPORT_FORMATS as { id, ending, title, use } (id)}
        <Button disabled={job.running} onclick={() => saveAs(ending)}>{title}</Button>
        <span class="muted">{use}</span>
      {/each}
    </div>
    <p class="muted small">Secrets and your folders are left out. Any prompt is kept.</p>
    <FileSaver
      {job}
      write={async (target, task) => (await api.history.exportRun(runId, [target], task))[0]}
      onsaved={() => (isOpen = false)}
      bind:this={saver}
    />
  </Dialog>
{/if}

<style>
  .formats {
    display: grid;
    grid-template-columns: max-content 1fr;
    align-items: center;
    gap: var(--space-2) var(--space-3);
  }
</style>
