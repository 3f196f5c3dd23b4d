<!-- @component Asks before something is deleted or taken back. Its children say what would be lost. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import Button from './Button.svelte';
  import Dialog from './Dialog.svelte';

  interface Props {
    title: string;
    /** The words on the button that goes ahead. */
    verb: string;
    width?: number;
    disabled?: boolean;
    onconfirm: () => unknown;
    onclose: () => void;
    children: Snippet;
  }

  const { verb, disabled = false, onconfirm, ...dialog }: Props = $props();
</script>

<Dialog {...dialog}>
  {#snippet actions()}
    <Button onclick={dialog.onclose}>Keep</Button>
    <Button variant="danger" {disabled} onclick={onconfirm}>{verb}</Button>
  {/snippet}
</Dialog>
