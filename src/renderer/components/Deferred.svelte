<!-- @component Draws its children in a frame of their own, in turn, so that a large view is never one long task. -->
<script lang="ts" module>
  let lastTurn: Promise<unknown> = Promise.resolve();

  function nextTurn(): Promise<unknown> {
    lastTurn = lastTurn.then(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    return lastTurn;
  }
</script>

<script lang="ts">
  import type { Snippet } from 'svelte';

  const { children }: { children: Snippet } = $props();
</script>

{#await nextTurn() then}{@render children()}{/await}
