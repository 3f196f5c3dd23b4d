<script lang="ts">
  import type { Inspection } from '../../../../core/inspection/inspection.ts';
  import { formatNumber } from '../../../../core/wording.ts';

  const { inspection, nameToken }: { inspection: Inspection; nameToken: (token: number) => string } = $props();

  const headDim = $derived(inspection.heads?.dimsPerColumn);
</script>

{#if inspection.worst.length === 0}
  <p class="muted">No value that both sides recorded differs.</p>
{:else}
  <table aria-label="Worst values">
    <thead>
      <tr>
        <th>Worst values, at token</th>
        {#if headDim}<th class="number">Head</th>{/if}
        <th class="number">{headDim ? 'Dimension in it' : 'Dimension'}</th>
        <th class="number">Reference</th>
        <th class="number">Candidate</th>
        <th class="number">Difference</th>
      </tr>
    </thead>
    <tbody>
      {#each inspection.worst as { token, dim, reference, candidate }, index (index)}
        <tr>
          <td class="mono">{nameToken(token)}</td>
          {#if headDim}<td class="number">{Math.floor(dim / headDim)}</td>{/if}
          <td class="number">{headDim ? dim % headDim : dim}</td>
          <td class="number">{formatNumber(reference, 6)}</td>
          <td class="number">{formatNumber(candidate, 6)}</td>
          <td class="number">{formatNumber(candidate - reference)}</td>
        </tr>
      {/each}
    </tbody>
  </table>
{/if}
