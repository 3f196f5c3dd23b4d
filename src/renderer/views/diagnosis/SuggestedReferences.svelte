<!-- @component Offers what a candidate may have been made from. The user chooses: a wrong reference gives a wrong verdict. -->
<script lang="ts">
  import type { SuggestedReference } from '../../../core/api/diagnosis.ts';
  import { api } from '../../host/api.ts';

  const { candidate, onchoose }: { candidate: string; onchoose: (reference: string) => void } = $props();

  const TYPING_PAUSE_MS = 300;

  let suggestions = $state.raw<SuggestedReference[]>([]);

  $effect(() => {
    const asked = candidate;
    suggestions = [];
    const timer = setTimeout(async () => {
      // Whatever is wrong with the candidate is for the diagnosis to say.
      const found = await api.diagnosis.suggestReferences(asked).catch(() => []);
      if (asked === candidate) suggestions = found;
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  });
</script>

{#if suggestions.length > 0}
  <ul class="small" aria-label="Suggested references">
    {#each suggestions as { reference, reason } (reference)}
      <li>
        <button type="button" onclick={() => onchoose(reference)}>Use {reference}</button>
        <span class="muted">({reason})</span>
      </li>
    {/each}
  </ul>
{/if}

<style>
  ul {
    margin: var(--space-1) 0 0;
    padding: 0;
    list-style: none;
  }

  button {
    min-height: 24px;
    padding: 0;
    color: var(--accent);
    text-align: start;
    text-decoration: underline;
    overflow-wrap: anywhere;
  }
</style>
