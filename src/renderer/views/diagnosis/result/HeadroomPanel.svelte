<!-- @component How near the model comes to overflowing F16. -->
<script lang="ts">
  import type { Headroom } from '../../../../core/diagnosis/result.ts';
  import { formatNumber } from '../../../../core/wording.ts';
  import Badge from '../../../components/Badge.svelte';
  import Button from '../../../components/Button.svelte';
  import Panel from '../../../components/Panel.svelte';

  const { headroom }: { headroom: Headroom[] } = $props();

  let shownSteps = $state(8);
</script>

{#if headroom.length > 0}
  <Panel title="F16 headroom" note="F16 ends at 65,504." flush>
    {#snippet actions()}
      {#if headroom.length > shownSteps}
        <Button variant="quiet" onclick={() => (shownSteps = headroom.length)}>Show all {headroom.length}</Button>
      {/if}
    {/snippet}
    <table>
      <thead><tr><th>Step</th><th class="number">Largest value</th><th class="number">Headroom</th></tr></thead>
      <tbody>
        {#each headroom.toSorted((a, b) => a.ratio - b.ratio).slice(0, shownSteps) as { name, peak, ratio } (name)}
          <tr>
            <td class="mono">{name}</td>
            <td class="number">{formatNumber(peak)}</td>
            <td class="number">
              <Badge tone={ratio < 1 ? 'bad' : 'warn'}>{ratio < 1 ? 'overflows' : `${formatNumber(ratio, 2)}×`}</Badge>
            </td>
          </tr>
        {/each}
      </tbody>
    </table>
  </Panel>
{/if}
