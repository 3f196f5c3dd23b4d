<!-- @component A check or a conversion from the history. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import Notice from '../../components/Notice.svelte';
  import Page from '../../components/Page.svelte';
  import { api } from '../../host/api.ts';

  const { id, kind, children }: { id: string; kind: string; children: Snippet<[result: unknown]> } = $props();
</script>

{#await api.history.getRun(id) then run}
  <Page
    title={run.title}
    subtitle="{kind} of {new Date(run.startedAt).toLocaleString()}. The files may have changed since."
  >
    {#if run.result}
      {@render children(run.result)}
    {:else if run.error}
      <ErrorNotice error={run.error} title="It gave no result" />
    {:else}
      <Notice tone="warn" title={run.status === 'running' ? 'Still running' : 'Interrupted'}>
        {run.status === 'running' ? 'Open it again when it has ended.' : 'Its process ended first. Run it again.'}
      </Notice>
    {/if}
  </Page>
{:catch error}
  <Page title={kind}><ErrorNotice {error} /></Page>
{/await}
