<script lang="ts">
  import { describeValues } from '../../../core/harness/describe.ts';
  import { describeStats } from '../../../core/harness/run/tensor-stats.ts';
  import type { ProbeReading } from '../../../core/harness/surface.ts';
  import Panel from '../../components/Panel.svelte';
  import PagedTable from './PagedTable.svelte';

  const { title, probes }: { title: string; probes: ProbeReading[] } = $props();
</script>

<Panel {title} flush>
  <PagedTable columns={['Probe', 'Step', 'Token', 'Values by dim']} items={probes}>
    {#snippet cells(reading)}
      <td>{reading.id}</td>
      <td class="mono">{reading.name}</td>
      <td>{reading.token}</td>
      <td class="mono">
        <p>{describeValues(reading)}</p>
        {#if reading.stats}<p class="muted">{describeStats(reading.stats)}</p>{/if}
      </td>
    {/snippet}
  </PagedTable>
</Panel>
