<!-- @component A check or a conversion from the history. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Page from '../../components/Page.svelte';
  import RunState from '../../components/RunState.svelte';
  import { api } from '../../host/api.ts';
  import { Live, liveRun } from '../../host/live-history.svelte.ts';

  const { id, kind, children }: { id: string; kind: string; children: Snippet<[result: unknown, isStale: boolean]> } =
    $props();
  const saved = liveRun(() => id);
  const summary = new Live(() => api.history.getState(id));
</script>

{#if saved.value}
  <Page title={saved.value.title} subtitle="{kind}, from the history">
    <RunState run={saved.value} />
    {#if saved.value.result}{@render children(saved.value.result, summary.value?.files === 'changed')}{/if}
  </Page>
{:else if saved.error}
  <Page title={kind}><ErrorNotice error={saved.error} /></Page>
{/if}
