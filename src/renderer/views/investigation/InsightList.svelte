<script lang="ts">
  import type { Insight } from '../../../core/investigation/insight.ts';
  import Badge from '../../components/Badge.svelte';
  import Facts from '../../components/Facts.svelte';

  const { insights, none }: { insights: Insight[]; none: string } = $props();
</script>

{#each insights as { id, date, tags, symptom, cause, whyHard, fix } (id)}
  <div class="row">
    <strong>{date}</strong>
    {#each new Set(tags) as tag (tag)}<Badge>{tag}</Badge>{/each}
  </div>
  <Facts facts={{ Symptom: symptom, Cause: cause, 'Hard to see': whyHard, Fix: fix }} verbatim />
{:else}
  <p class="muted">{none}</p>
{/each}
