<script lang="ts">
  import type { LucideIcon } from '@lucide/svelte';
  import type { HTMLButtonAttributes } from 'svelte/elements';

  interface Props extends HTMLButtonAttributes {
    /** A view has at most one `primary` button in sight. */
    variant?: 'primary' | 'default' | 'quiet' | 'danger';
    size?: 'default' | 'large';
    icon?: LucideIcon;
  }

  const { variant = 'default', size = 'default', icon: Icon, children, ...rest }: Props = $props();
</script>

<button type="button" {...rest} class={[variant, size === 'large' && 'large', rest.class]}>
  {#if Icon}<Icon size={size === 'large' ? 16 : 14} />{/if}
  {@render children?.()}
</button>

<style>
  button {
    display: inline-flex;
    flex: none;
    align-items: center;
    justify-content: center;
    gap: 6px;
    height: var(--control-height);
    padding: 0 10px;
    border: 1px solid transparent;
    border-radius: var(--radius);
    font-weight: 500;
    white-space: nowrap;
  }

  .large {
    height: 36px;
    padding: 0 var(--space-4);
    font-size: 14px;
  }

  .default,
  .danger {
    border-color: var(--border-strong);
    background: var(--surface-raised);
  }

  .quiet {
    color: var(--accent);
  }

  .danger {
    color: var(--bad);
  }

  button:hover:enabled {
    background: var(--surface-hover);
  }

  .primary {
    background: var(--accent-fill);
    color: var(--on-fill);
  }

  .primary:hover:enabled {
    background: color-mix(in srgb, var(--accent-fill), black 12%);
  }
</style>
