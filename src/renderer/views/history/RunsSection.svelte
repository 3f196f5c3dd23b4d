<script lang="ts">
  import SideBarItem from '../../components/SideBarItem.svelte';
  import { formatWhen } from '../../components/text.ts';
  import { outcomeOf } from '../../components/tone.ts';
  import { api } from '../../host/api.ts';
  import { Live } from '../../host/live-history.svelte.ts';
  import { watchFiles } from '../../host/watch-files.ts';
  import { routeOfRun } from '../../shell/registry.ts';

  const SHOWN = 20;
  const runs = new Live(() => {
    watchFiles();
    return api.history.listRuns({ limit: SHOWN });
  });
</script>

{#each runs.value ?? [] as run (run.id)}
  {const { word, tone } = $derived(outcomeOf(run))}
  <SideBarItem label={run.title} route={routeOfRun(run)} verdict={word} {tone} detail={formatWhen(run.startedAt)} />
{:else}
  {#if runs.error}
    <p>The history cannot be read. Open History to see why.</p>
  {:else if runs.value}
    <p>Each run is kept here. Try the demo to make one.</p>
  {/if}
{/each}
