<!-- @component A message, in the window's words unless `verbatim`. A browser would end a line at the hyphens of exponents and flags. -->
<script lang="ts">
  import { inWindowWords } from '../../core/flag-words.ts';

  const { text, verbatim = false }: { text: string; verbatim?: boolean } = $props();

  /** The odd parts are the ones to keep whole. A run of spaces may be the evidence, as in a text that is split wrongly. */
  const parts = $derived((verbatim ? text : inWindowWords(text)).split(/(\de-\d{1,3}|--[a-z]{1,20}|(?<=\S) {2,20})/));
</script>

{#each parts as part, index (index)}{#if index % 2 === 1}<span>{part}</span>{:else}{part}{/if}{/each}

<style>
  span {
    white-space: pre;
  }
</style>
