<script lang="ts">
  import X from '@lucide/svelte/icons/x';
  import IconButton from '../components/IconButton.svelte';
  import ToneIcon from '../components/ToneIcon.svelte';
  import { modalOf, toasts } from './toasts.svelte.ts';

  /** The ID of the modal box that these are part of. Without one, they lie in the window's corner. */
  const { modal }: { modal?: string } = $props();
</script>

<div class={modal ? 'in-modal' : 'in-corner stack'} role="status">
  {#each [...toasts].filter((toast) => modalOf(toast) === modal) as toast (toast)}
    <div class="toast">
      <ToneIcon tone={toast.tone} />
      <p class="grow">{toast.message}</p>
      <IconButton icon={X} label="Dismiss" onclick={() => toasts.delete(toast)} />
    </div>
  {/each}
</div>

<style>
  .in-corner {
    position: fixed;
    right: var(--space-4);
    bottom: 40px;
    z-index: 20;
    width: 380px;
  }

  /* Below the box's buttons, so that none is covered. */
  .in-modal {
    flex: none;
    max-height: 25vh;
    overflow-y: auto;
  }

  .toast {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    padding: var(--space-2) var(--space-2) var(--space-2) var(--space-3);
  }

  .in-modal > .toast {
    border-top: 1px solid var(--border);
    background: var(--surface-sunken);
  }

  .in-corner > .toast {
    border: 1px solid var(--border-strong);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
    box-shadow: var(--shadow);
  }
</style>
