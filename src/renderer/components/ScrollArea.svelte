<!-- @component Fills its parent, and stacks its children in a padded column that the keyboard can scroll. -->
<script lang="ts">
  import type { Snippet } from 'svelte';

  const { label, children }: { label: string; children: Snippet } = $props();
</script>

<!-- svelte-ignore a11y_no_noninteractive_tabindex -->
<div class="area" role="group" aria-label={label} tabindex="0">
  <div class="stack">{@render children()}</div>
</div>

<style>
  .area {
    container: area / inline-size;
    position: relative;
    height: 100%;
    overflow: auto;
    outline-offset: -2px;
  }

  .stack {
    gap: var(--space-4);
    max-width: 1400px;
    margin: 0 auto;
    padding: var(--space-4) var(--space-5) var(--space-5);
  }
</style>
