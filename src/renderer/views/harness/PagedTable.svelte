<!-- @component A table that shows a page of its rows, since a real model's trace has thousands. -->
<script lang="ts" generics="Item">
  import type { Snippet } from 'svelte';
  import Pager from '../../components/Pager.svelte';

  const { columns, items, cells }: { columns: string[]; items: Item[]; cells: Snippet<[Item]> } = $props();

  const PAGE_ROWS = 25;
  // Starts again from the top whenever the items change.
  let first = $derived(items && 0);
</script>

<table>
  <thead>
    <tr>
      {#each columns as column (column)}<th>{column}</th>{/each}
    </tr>
  </thead>
  <tbody>
    {#each items.slice(first, first + PAGE_ROWS) as item, index (index)}
      <tr>{@render cells(item)}</tr>
    {:else}
      <tr><td class="muted" colspan={columns.length}>Nothing matches.</td></tr>
    {/each}
  </tbody>
</table>
<div class="pager"><Pager bind:first pageSize={PAGE_ROWS} total={items.length} /></div>

<style>
  .pager:has(> :global(*)) {
    padding: 0 var(--space-3) var(--space-3);
  }
</style>
