<!-- @component Removes an interrupted conversion's files, after asking. -->
<script lang="ts">
  import { count } from '../../../core/wording.ts';
  import Button from '../../components/Button.svelte';
  import { api } from '../../host/api.ts';
  import { notify, notifyError } from '../../shell/toasts.svelte.ts';
  import ConfirmDialog from '../../components/ConfirmDialog.svelte';

  const { path, oncleaned }: { path: string; oncleaned: () => void } = $props();

  let asking = $state(false);

  function clean(): void {
    asking = false;
    api.library.clean(path).then(({ removed }) => {
      notify(`Removed ${count(removed.length, 'file')}.`);
      oncleaned();
    }, notifyError);
  }
</script>

<Button onclick={() => (asking = true)}>Clean up</Button>
{#if asking}
  <ConfirmDialog
    verb="Remove its files"
    onconfirm={clean}
    title="Remove the interrupted conversion?"
    onclose={() => (asking = false)}
  >
    <p>
      The files that the conversion's journal lists at <code>{path}</code> are deleted. Any other file there is left alone.
    </p>
  </ConfirmDialog>
{/if}
