<script lang="ts">
  import Trash from '@lucide/svelte/icons/trash-2';
  import type { RunSummary } from '../../../core/history/run.ts';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import IconButton from '../../components/IconButton.svelte';
  import { api } from '../../host/api.ts';
  import { noteHistoryChange } from '../../host/live-history.svelte.ts';
  import { navigate } from '../../shell/navigation.svelte.ts';

  const { run }: { run: RunSummary } = $props();

  let isAsking = $state(false);
  let error = $state.raw<unknown>(null);

  function ask(): void {
    error = null;
    isAsking = true;
  }

  async function remove(): Promise<void> {
    try {
      await api.history.deleteRun(run.id);
      navigate('history');
      noteHistoryChange();
    } catch (failure) {
      error = failure;
    }
  }
</script>

<IconButton icon={Trash} label="Remove this run" onclick={ask} />
{#if isAsking}
  <ConfirmDialog verb="Delete" title="Delete this run?" onconfirm={remove} onclose={() => (isAsking = false)}>
    <p>The result and the traces of “{run.title}” are deleted. The files that it judged stay.</p>
    <ErrorNotice {error} />
  </ConfirmDialog>
{/if}
