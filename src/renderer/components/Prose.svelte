<!-- @component A message whose exponents and flags stay whole: a browser would end a line at their hyphens. -->
<script lang="ts">
  const { text }: { text: string } = $props();

  /** The odd parts are the ones to keep whole. */
  const parts = $derived(text.split(/(\de-\d{1,3}|--[a-z]{1,20})/));
</script>

{#each parts as part, index (index)}{#if index % 2 === 1}<span>{part}</span>{:else}{part}{/if}{/each}

<style>
  span {
    white-space: nowrap;
  }
</style>
