<!-- @component A check or a conversion from the history. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { isExportable } from '../../../core/export/formats.ts';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import ExportButton from '../../components/ExportButton.svelte';
  import Page from '../../components/Page.svelte';
  import RunState from '../../components/RunState.svelte';
  import { liveRun } from '../../host/live-history.svelte.ts';

  const {
    id,
    kind,
    children: report,
  }: { id: string; kind: string; children: Snippet<[result: unknown, isStale: boolean]> } = $props();
  const saved = liveRun(() => id);
</script>

{#if saved.value}
  <Page title={saved.value.title} subtitle="{kind}, from the history">
    {#snippet actions()}
      {#if saved.value && isExportable(saved.value)}{#key id}<ExportButton runId={id} />{/key}{/if}
    {/snippet}
    <RunState run={saved.value}>
      {#snippet children(isStale)}
        {#if saved.value?.result}{@render report(saved.value.result, isStale)}{/if}
      {/snippet}
    </RunState>
  </Page>
{:else if saved.error}
  <Page title={kind}><ErrorNotice error={saved.error} /></Page>
{/if}
