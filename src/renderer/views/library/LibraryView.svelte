<!-- @component The library: all its models, one of them (`id`), one to add (`path`), or a saved check (`run`). -->
<script lang="ts">
  import type { CheckResult } from '../../../core/integrity/check-result.ts';
  import EmptyState from '../../components/EmptyState.svelte';
  import ModelList from './ModelList.svelte';
  import ModelPage from './ModelPage.svelte';
  import { models } from './models.svelte.ts';
  import CheckReport from './CheckReport.svelte';
  import SavedRun from './SavedRun.svelte';

  const { id, path, run }: { id?: string; path?: string; run?: string } = $props();

  const loaded = models.refresh();
  const entry = $derived(models.entries?.find((each) => each.id === id));

  $effect(() => models.follow());
</script>

{#if run}
  <SavedRun id={run} kind="Check">
    {#snippet children(result, stale)}<CheckReport result={result as CheckResult} {stale} />{/snippet}
  </SavedRun>
{:else if !id}
  <ModelList adding={path} />
{:else}
  {#await loaded then}
    {#if entry}
      <ModelPage {entry} />
    {:else}
      <EmptyState title="The library has no model “{id}”">Choose one in the side bar, or drop one here.</EmptyState>
    {/if}
  {/await}
{/if}
