<!-- @component A modal dialog, open for as long as it is mounted: `{#if asking}<Dialog …>{/if}`. -->
<script lang="ts">
  import X from '@lucide/svelte/icons/x';
  import type { Snippet } from 'svelte';
  import IconButton from './IconButton.svelte';
  import Modal from './Modal.svelte';

  interface Props {
    title: string;
    width?: number;
    onclose: () => void;
    actions?: Snippet;
    children: Snippet;
  }

  const { title, width = 480, onclose, actions, children }: Props = $props();
</script>

<Modal label={title} {width} {onclose}>
  <h2 class="truncate">{title}</h2>
  <div class="body stack">{@render children()}</div>
  {#if actions}<div class="actions row">{@render actions()}</div>{/if}
  <!-- Last, so that focus starts in the body. -->
  <span class="close"><IconButton icon={X} label="Close" onclick={onclose} /></span>
</Modal>

<style>
  h2 {
    flex: none;
    padding: var(--space-3) 48px var(--space-3) var(--space-4);
    border-bottom: 1px solid var(--border);
    font-size: 14px;
  }

  .body {
    position: relative;
    padding: var(--space-4);
    overflow: auto;
  }

  .actions {
    justify-content: flex-end;
    padding: var(--space-3) var(--space-4);
    border-top: 1px solid var(--border);
  }

  .close {
    position: absolute;
    top: var(--space-2);
    right: var(--space-2);
  }
</style>
