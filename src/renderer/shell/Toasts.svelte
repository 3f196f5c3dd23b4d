<script lang="ts">
  import X from '@lucide/svelte/icons/x';
  import IconButton from '../components/IconButton.svelte';
  import ToneIcon from '../components/ToneIcon.svelte';
  import { toasts } from './toasts.svelte.ts';
</script>

<div class="toasts stack" role="status">
  {#each toasts as toast (toast)}
    <div class="toast">
      <ToneIcon tone={toast.tone} />
      <p class="grow">{toast.message}</p>
      <IconButton icon={X} label="Dismiss" onclick={() => toasts.delete(toast)} />
    </div>
  {/each}
</div>

<style>
  .toasts {
    position: fixed;
    right: var(--space-4);
    bottom: 40px;
    z-index: 20;
    width: 380px;
  }

  .toast {
    display: flex;
    align-items: center;
    gap: var(--space-2);
    padding: var(--space-2) var(--space-2) var(--space-2) var(--space-3);
    border: 1px solid var(--border-strong);
    border-radius: var(--radius-large);
    background: var(--surface-raised);
    box-shadow: var(--shadow);
  }
</style>
