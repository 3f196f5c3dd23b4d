<script lang="ts">
  import type { TopLogit, TopLogits } from '../../../../core/inspection/inspection.ts';
  import Badge from '../../../components/Badge.svelte';
  import { formatNumber } from '../../../../core/wording.ts';
  import ProgressBar from '../../../components/ProgressBar.svelte';
  import { tokenLabel } from '../result/words.ts';

  const { rows, nameToken }: { rows: TopLogits[]; nameToken: (token: number) => string } = $props();

  const disagrees = ({ reference, candidate }: TopLogits): boolean =>
    reference.length > 0 && reference[0].id !== candidate[0]?.id;

  let row = $derived(rows.find(disagrees) ?? rows[rows.length - 1]);
</script>

{#snippet side(name: string, tops: TopLogit[])}
  <table aria-label="{name}'s top logits">
    <thead>
      <tr>
        <th>{name}</th><th class="number">ID</th><th class="number">Logit</th><th class="number" colspan="2">
          Probability
        </th>
      </tr>
    </thead>
    <tbody>
      {#each tops as top (top.id)}
        <tr>
          <td class="mono"><bdi>{tokenLabel(top)}</bdi></td>
          <td class="number muted">{top.id}</td>
          <td class="number">{formatNumber(top.logit, 4)}</td>
          <td class="bar" aria-hidden="true"><ProgressBar label="Probability" share={top.probability ?? 0} /></td>
          <td class="number">{top.probability === null ? '–' : `${(100 * top.probability).toFixed(1)}%`}</td>
        </tr>
      {:else}
        <tr><td class="muted" colspan="5">No number was recorded for this token.</td></tr>
      {/each}
    </tbody>
  </table>
{/snippet}

<div class="row">
  <label class="row">
    After token
    <select bind:value={row}>
      {#each rows as option (option.token)}
        <option value={option}>{nameToken(option.token)}{disagrees(option) ? '  ≠' : ''}</option>
      {/each}
    </select>
  </label>
  {#if row.reference.length > 0}
    <Badge tone={disagrees(row) ? 'bad' : 'good'}>{disagrees(row) ? 'The top tokens differ' : 'Same top token'}</Badge>
  {/if}
</div>
<div class="columns">
  {@render side('Reference', row.reference)}
  {@render side('Candidate', row.candidate)}
</div>

<style>
  .columns {
    align-items: start;
    column-gap: var(--space-6);
  }

  .bar {
    width: 25%;
  }
</style>
