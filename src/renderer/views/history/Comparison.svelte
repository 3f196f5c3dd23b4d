<script lang="ts">
  import { comparisonBlocks } from '../../../core/investigation/report/blocks.ts';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import { api } from '../../host/api.ts';
  import Blocks from '../../components/Blocks.svelte';
  import { Live } from '../../host/live-history.svelte.ts';
  import RunBadge from '../../components/RunBadge.svelte';

  const { left, right }: { left: string; right: string } = $props();

  const MOST_ROWS = 400;
  const comparison = new Live(() => api.history.compare(left, right));
</script>

<ErrorNotice error={comparison.error} />
{#if comparison.value}
  {#each [['A', comparison.value.left] as const, ['B', comparison.value.right] as const] as [name, run] (name)}
    <div class="row">
      <h2>{name}</h2>
      <RunBadge {run} />
      <span class="grow truncate" title={run.title}>{run.title}</span>
      <code class="muted">{run.id}</code>
    </div>
  {/each}
  <Blocks blocks={comparisonBlocks(comparison.value, ['A', 'B'], MOST_ROWS)} />
{/if}
