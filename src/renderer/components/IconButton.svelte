<script lang="ts">
  import type { LucideIcon } from '@lucide/svelte';
  import type { HTMLButtonAttributes } from 'svelte/elements';

  const { icon: Icon, label, ...rest }: HTMLButtonAttributes & { icon: LucideIcon; label: string } = $props();
</script>

<button type="button" aria-label={label} title={label} {...rest}><Icon size={15} /></button>

<style>
  button {
    display: inline-grid;
    flex: none;
    place-items: center;
    width: var(--control-height);
    height: var(--control-height);
    border-radius: var(--radius);
    color: var(--text-muted);
  }

  button:hover:enabled {
    background: var(--surface-hover);
    color: var(--text);
  }
</style>
