<!-- @component A bare modal box, open for as long as it is mounted. Most callers want `Dialog`. -->
<script lang="ts">
  import { untrack, type Snippet } from 'svelte';
  import { openModals } from '../shell/toasts.svelte.ts';
  import Toasts from '../shell/Toasts.svelte';

  interface Props {
    label: string;
    width: number;
    /** `any`: a click outside closes it too, not only Escape. */
    closedby?: 'any' | 'closerequest';
    onclose: () => void;
    children: Snippet;
  }

  const { label, width, closedby, onclose, children }: Props = $props();
  const id = $props.id();

  function show(dialog: HTMLDialogElement): () => void {
    const opener = document.activeElement as HTMLElement | null;
    dialog.showModal();
    untrack(() => openModals.add(id));
    return () => {
      openModals.delete(id);
      opener?.focus();
    };
  }
</script>

<dialog aria-label={label} style:width="{width}px" {closedby} {onclose} {@attach show}>
  {@render children()}
  {#if [...openModals].at(-1) === id}<Toasts />{/if}
</dialog>

<style>
  dialog {
    max-width: calc(100vw - 48px);
    max-height: 86vh;
    margin-top: 7vh;
    padding: 0;
    border: 1px solid var(--border-strong);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
    box-shadow: var(--shadow);
    color: inherit;
  }

  dialog[open] {
    display: flex;
    flex-direction: column;
  }

  dialog::backdrop {
    background: light-dark(#1b1f2733, #00000080);
  }
</style>
