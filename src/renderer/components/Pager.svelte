<!-- @component Turns the pages of a long list. Shows nothing where one page holds it all. -->
<script lang="ts">
  import Button from './Button.svelte';

  /** `first` is the index of the first item shown. */
  let { first = $bindable(), pageSize, total }: { first: number; pageSize: number; total: number } = $props();

  const end = $derived(Math.min(first + pageSize, total));
</script>

{#if total > pageSize}
  <div class="row">
    <span class="grow muted small">{first + 1} to {end} of {total}</span>
    <Button disabled={first === 0} onclick={() => (first = Math.max(0, first - pageSize))}>Previous</Button>
    <Button disabled={end === total} onclick={() => (first = end)}>Next</Button>
  </div>
{/if}
