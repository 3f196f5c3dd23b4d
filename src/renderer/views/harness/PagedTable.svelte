<!-- @component A table that shows a page of its rows, since a real model's trace has thousands. -->
<script lang="ts" generics="Item">
  import type { Snippet } from 'svelte';
  import Button from '../../components/Button.svelte';

  const { columns, items, cells }: { columns: string[]; items: Item[]; cells: Snippet<[Item]> } = $props();

  const PAGE_ROWS = 25;
  // Starts again from the top whenever the items change.
  let first = $derived(items && 0);
  const end = $derived(Math.min(first + PAGE_ROWS, items.length));
</script>

<table>
  <thead>
    <tr>
      {#each columns as column (column)}<th>{column}</th>{/each}
    </tr>
  </thead>
  <tbody>
    {#each items.slice(first, end) as item, index (index)}
      <tr>{@render cells(item)}</tr>
    {:else}
      <tr><td class="muted" colspan={columns.length}>Nothing matches.</td></tr>
    {/each}
  </tbody>
</table>
{#if items.length > PAGE_ROWS}
  <div class="row">
    <span class="grow muted small">{first + 1} to {end} of {items.length}</span>
    <Button disabled={first === 0} onclick={() => (first -= PAGE_ROWS)}>Previous</Button>
    <Button disabled={end === items.length} onclick={() => (first += PAGE_ROWS)}>Next</Button>
  </div>
{/if}

<style>
  .row {
    padding: 0 var(--space-3) var(--space-3);
  }
</style>
