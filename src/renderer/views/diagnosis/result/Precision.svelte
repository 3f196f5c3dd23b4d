<!-- @component What a sound quantization costs, and how near the model comes to overflowing F16. -->
<script lang="ts">
  import type { Headroom, Quality } from '../../../../core/diagnosis/result.ts';
  import { relativeError } from '../../../../core/diagnosis/labels.ts';
  import Badge from '../../../components/Badge.svelte';
  import Button from '../../../components/Button.svelte';
  import Facts from '../../../components/Facts.svelte';
  import { formatNumber } from '../../../../core/wording.ts';
  import Panel from '../../../components/Panel.svelte';

  const { quality, headroom }: { quality: Quality | null; headroom: Headroom[] } = $props();

  let shownSteps = $state(8);
</script>

{#if quality}
  <Panel title="Quantization quality" note="Over {quality.rows} next-token distributions">
    <Facts
      facts={{
        'KL divergence': `${formatNumber(quality.klDivergence.mean)} nats on average, ${formatNumber(quality.klDivergence.max)} at most`,
        'Same top token': `${formatNumber(100 * quality.topTokenAgreement)}% of rows`,
      }}
    />
    {#if quality.costliestTensors.length > 0}
      <table>
        <thead><tr><th>Costliest tensor</th><th>Stored as</th><th class="number">Relative error</th></tr></thead>
        <tbody>
          {#each quality.costliestTensors as { name, storage, error } (name)}
            <tr><td class="mono">{name}</td><td>{storage}</td><td class="number">{relativeError(error)}</td></tr>
          {/each}
        </tbody>
      </table>
    {/if}
  </Panel>
{/if}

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
