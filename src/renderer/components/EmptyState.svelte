<!-- @component Says why there is nothing here, and what to do next. -->
<script lang="ts">
  import type { LucideIcon } from '@lucide/svelte';
  import type { Snippet } from 'svelte';

  const {
    icon: Icon,
    title,
    actions,
    children,
  }: { icon?: LucideIcon; title: string; actions?: Snippet; children?: Snippet } = $props();
</script>

<div class="empty">
  {#if Icon}<span class="icon"><Icon size={20} /></span>{/if}
  <strong>{title}</strong>
  {#if children}<p class="muted">{@render children()}</p>{/if}
  {#if actions}<div class="row">{@render actions()}</div>{/if}
</div>

<style>
  .empty {
    display: flex;
    flex-direction: column;
    align-items: center;
    gap: var(--space-1);
    max-width: 460px;
    margin: auto;
    padding: var(--space-6) var(--space-4);
    text-align: center;
  }

  .icon {
    display: flex;
    margin-bottom: var(--space-2);
    padding: 10px;
    border-radius: var(--radius-large);
    background: var(--surface-hover);
    color: var(--text-muted);
  }

  .row {
    justify-content: center;
    margin-top: var(--space-3);
  }
</style>
