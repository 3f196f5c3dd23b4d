<script lang="ts">
  import { describeStep } from '../../../core/harness/describe.ts';
  import type { TraceEvent } from '../../../core/harness/surface.ts';
  import Notice from '../../components/Notice.svelte';
  import Panel from '../../components/Panel.svelte';
  import PagedTable from './PagedTable.svelte';
  import { matchesSearch } from '../../components/text.ts';

  const { title, events }: { title: string; events: TraceEvent[] } = $props();

  let filter = $state('');
  const shown = $derived(
    events.filter(({ category, step, name, message }) =>
      matchesSearch([category, describeStep(step), name, message].join(' '), filter),
    ),
  );
  const firstNonFinite = $derived(events.find(({ stats }) => stats && stats.nan + stats.infinite > 0));
</script>

{#if firstNonFinite}
  <Notice tone="bad">
    The first traced NaN or infinity is in <code>{firstNonFinite.name}</code>, at {describeStep(firstNonFinite.step)}.
  </Notice>
{/if}
<Panel {title} note="{shown.length} of {events.length} events" flush>
  {#snippet actions()}
    <input type="search" aria-label="Filter the trace" placeholder="Filter: attn layers.0" bind:value={filter} />
  {/snippet}
  <PagedTable columns={['Category', 'When', 'Step', 'What it held']} items={shown}>
    {#snippet cells({ category, step, name, message })}
      <td>{category}</td>
      <td class="truncate">{describeStep(step)}</td>
      <td class="mono">{name}</td>
      <td class="mono"><p>{message}</p></td>
    {/snippet}
  </PagedTable>
</Panel>
