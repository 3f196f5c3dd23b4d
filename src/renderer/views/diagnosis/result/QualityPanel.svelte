<!-- @component What a correct quantization costs. -->
<script lang="ts">
  import { relativeError } from '../../../../core/diagnosis/labels.ts';
  import { describeUsual, sizeOfLoss } from '../../../../core/diagnosis/report/loss.ts';
  import type { Quality } from '../../../../core/diagnosis/result.ts';
  import { formatNumber } from '../../../../core/wording.ts';
  import Facts from '../../../components/Facts.svelte';
  import Panel from '../../../components/Panel.svelte';

  const { quality }: { quality: Quality } = $props();
</script>

<Panel title="Quantization quality" note="On this prompt, over {quality.rows} next-token distributions">
  <Facts
    facts={{
      Loss: `${sizeOfLoss(quality)}${quality.usual ? `, which is ${describeUsual(quality.klDivergence.mean, quality.usual)}` : ''}`,
      'KL divergence': `${formatNumber(quality.klDivergence.mean)} nats on average, ${formatNumber(quality.klDivergence.max)} at most`,
      'Same top token': `${formatNumber(100 * quality.topTokenAgreement)}% of rows`,
    }}
  />
  {#if quality.costliestTensors.length > 0}
    <table>
      <thead><tr><th>Costliest tensor</th><th>Stored as</th><th class="number">Relative error</th></tr></thead>
      <tbody>
        {#each quality.costliestTensors as { name, tensor, storage, error } (name)}
          <tr>
            <td class="mono">{tensor ?? name}</td><td>{storage}</td><td class="number">{relativeError(error)}</td>
          </tr>
        {/each}
      </tbody>
    </table>
  {/if}
</Panel>
