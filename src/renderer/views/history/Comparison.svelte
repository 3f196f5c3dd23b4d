<script lang="ts">
  import { DIAGNOSIS_RUN } from '../../../core/diagnosis/result.ts';
  import { comparisonBlocks } from '../../../core/investigation/report/blocks.ts';
  import ErrorNotice from '../../components/ErrorNotice.svelte';
  import { api } from '../../host/api.ts';
  import Blocks from '../../components/Blocks.svelte';
  import { Live } from '../../host/live-history.svelte.ts';
  import RunBadge from '../../components/RunBadge.svelte';

  const { left, right }: { left: string; right: string } = $props();

  const MOST_ROWS = 400;
  /** What a diagnosis or a check concluded. Its other keys are for scripts. */
  const CONCLUSION = /^(verdict|summary|classification|(causes|findings)\.\d+\.(id|explanation|message))$/;

  const comparison = new Live(() => api.history.compare(left, right));
  let showsAll = $state(false);

  const differences = $derived(comparison.value?.result ?? []);
  const conclusions = $derived(differences.filter(({ key }) => CONCLUSION.test(key)));
  const canAbridge = $derived(
    [comparison.value?.left, comparison.value?.right].every(
      (run) => run?.kind === DIAGNOSIS_RUN || run?.kind === 'check',
    ) &&
      conclusions.length > 0 &&
      conclusions.length < differences.length,
  );
  const result = $derived(canAbridge && !showsAll ? conclusions : differences);
</script>

<ErrorNotice error={comparison.error} />
{#if comparison.value}
  {#each [['A', comparison.value.left] as const, ['B', comparison.value.right] as const] as [name, run] (name)}
    <div class="row">
      <h2>{name}</h2>
      <RunBadge {run} />
      <p class="title">{run.title}</p>
      <code class="muted">{run.id}</code>
    </div>
  {/each}
  {#if canAbridge}
    <label>
      <input type="checkbox" bind:checked={showsAll} /> Show all {differences.length} differences in the results
    </label>
  {/if}
  <Blocks blocks={comparisonBlocks({ ...comparison.value, result }, ['A', 'B'], MOST_ROWS)} />
{/if}

<style>
  .title {
    flex: 1 1 160px;
  }
</style>
