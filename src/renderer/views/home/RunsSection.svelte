<script lang="ts">
  import type { RunSummary } from '../../../core/history/run.ts';
  import { formatWhen } from '../../components/format-when.ts';
  import SideBarItem from '../../components/SideBarItem.svelte';
  import { api } from '../../host/api.ts';
  import { routeOfRun } from '../../shell/registry.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import { followHistory } from '../history/changes.svelte.ts';

  const SHOWN = 20;

  let runs = $state.raw<RunSummary[] | null>(null);

  function refresh(): void {
    api.runs.list({ limit: SHOWN }).then((newest) => (runs = newest), notifyError);
  }

  $effect(() => {
    followHistory();
    refresh();
  });
</script>

{#each runs ?? [] as run (run.id)}
  <SideBarItem
    label={run.title}
    route={routeOfRun(run)}
    verdict={run.verdict ?? run.status}
    tone={run.status === 'failed' ? 'warn' : undefined}
    detail={formatWhen(run.startedAt)}
  />
{:else}
  {#if runs}<p>Each run is kept here. Try the demo to make one.</p>{/if}
{/each}
