<!-- @component How much room the copies of dropped files take, and a way to free it. -->
<script lang="ts">
  import { count, formatBytes } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';
  import Panel from '../../components/Panel.svelte';
  import { api } from '../../host/api.ts';
  import { Live, noteHistoryChange } from '../../host/live-history.svelte.ts';
  import { runningJobs } from '../../shell/job.svelte.ts';
  import { notify, notifyError } from '../../shell/toasts.svelte.ts';

  const use = new Live(() => {
    // A drop is a job, and need not write to the history.
    void runningJobs.size;
    return api.library.copyUse();
  });
  let isAsking = $state(false);

  function free(): void {
    isAsking = false;
    api.library.freeCopies().then((freed) => {
      notify(`Freed ${formatBytes(freed)}.`);
      noteHistoryChange();
    }, notifyError);
  }
</script>

{#if use.value?.drops}
  {const { drops, bytes, freeableDrops, freeable } = $derived(use.value)}
  <Panel title="Copies of dropped files" note="{formatBytes(bytes)} in {count(drops, 'drop')}">
    {#snippet actions()}
      {#if freeableDrops > 0}<Button onclick={() => (isAsking = true)}>Free {formatBytes(freeable)}</Button>{/if}
    {/snippet}
    <p class="muted">
      A browser does not tell where a dropped file is, so Faultline keeps a copy. Type or browse for a path to avoid
      one.
    </p>
  </Panel>
  {#if isAsking}
    <ConfirmDialog
      verb="Delete"
      title="Free {formatBytes(freeable)}?"
      onconfirm={free}
      onclose={() => (isAsking = false)}
    >
      <p>
        This deletes the copies from {count(freeableDrops, 'drop')} that no model of the library and no investigation needs.
        Your own files are not touched. Past runs keep their results; to repeat one, drop its files again.
      </p>
    </ConfirmDialog>
  {/if}
{/if}
