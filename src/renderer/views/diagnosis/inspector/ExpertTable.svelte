<script lang="ts">
  import type { WeightedExpert, ExpertChoices } from '../../../../core/inspection/inspection.ts';
  import { count, formatNumber } from '../../../../core/wording.ts';
  import Badge from '../../../components/Badge.svelte';

  const { rows, nameToken }: { rows: ExpertChoices[]; nameToken: (token: number) => string } = $props();

  const MOST_ROWS = 200;

  const numbersOf = (side: WeightedExpert[]): number[] => side.map(({ expert }) => expert);
  const differs = ({ reference, candidate }: ExpertChoices): boolean =>
    numbersOf(reference).join() !== numbersOf(candidate).join();

  const differing = $derived(rows.filter(differs));
  const shown = $derived([...differing, ...rows.filter((row) => !differs(row))].slice(0, MOST_ROWS));
</script>

{#snippet side(own: WeightedExpert[], other: WeightedExpert[])}
  <td class="mono">
    {#each own as { expert, weight } (expert)}
      <span class="expert">
        {#if numbersOf(other).includes(expert)}{expert}{:else}<mark>{expert}</mark>{/if}
        <span class="muted">× {formatNumber(weight, 3)}</span>
      </span>
    {/each}
  </td>
{/snippet}

<div class="row">
  <Badge tone={differing.length > 0 ? 'warn' : 'good'}>
    {differing.length > 0
      ? `Other experts for ${differing.length} of ${count(rows.length, 'token')}`
      : 'The same experts for every token'}
  </Badge>
  <span class="muted small">
    At a near tie either choice is correct, and the replay takes the candidate's.
    {#if rows.length > MOST_ROWS}{MOST_ROWS} tokens are shown.{/if}
  </span>
</div>
<table aria-label="Chosen experts">
  <thead><tr><th>Token</th><th>Reference: expert × weight</th><th>Candidate: expert × weight</th></tr></thead>
  <tbody>
    {#each shown as { token, reference, candidate } (token)}
      <tr>
        <td class="mono"><bdi>{nameToken(token)}</bdi></td>
        {@render side(reference, candidate)}
        {@render side(candidate, reference)}
      </tr>
    {/each}
  </tbody>
</table>

<style>
  .expert {
    display: inline-block;
    min-width: 12ch;
    margin-right: var(--space-2);
  }

  mark {
    padding: 0 3px;
    border-radius: 3px;
    background: var(--bad-tint);
    color: var(--bad);
    font-weight: 700;
  }
</style>
