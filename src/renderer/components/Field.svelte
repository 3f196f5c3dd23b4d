<!-- @component Labels the plain `input`, `select` or `textarea` inside it. -->
<script lang="ts">
  import type { Snippet } from 'svelte';

  const { label, hint, children }: { label: string; hint?: string; children: Snippet } = $props();
  const id = $props.id();

  function labelControl(field: HTMLElement): void {
    const control = field.querySelector('input, select, textarea');
    control?.setAttribute('id', id);
    if (hint) control?.setAttribute('aria-describedby', `${id}-hint`);
  }
</script>

<div class="field" {@attach labelControl}>
  <label for={id}>{label}</label>
  {@render children()}
  {#if hint}<span id="{id}-hint" class="muted small">{hint}</span>{/if}
</div>

<style>
  .field {
    display: flex;
    flex-direction: column;
    gap: var(--space-1);
    min-width: 0;
  }

  label {
    font-size: var(--text-small);
    font-weight: 500;
  }
</style>
