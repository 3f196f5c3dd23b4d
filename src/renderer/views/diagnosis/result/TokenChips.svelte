<script lang="ts">
  import type { TokenComparison, TokenInfo } from '../../../../core/diagnosis/result.ts';
  import Badge from '../../../components/Badge.svelte';
  import Panel from '../../../components/Panel.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import { tokenLabel } from './words.ts';
  import Pager from '../../../components/Pager.svelte';

  const { tokens }: { tokens: TokenComparison } = $props();

  const PAGE = 120;
  const LEAD_IN = 20;
  const STATUS_WORDS = { match: 'Equal IDs', diverged: 'They differ', 'not-compared': 'Not compared' };

  interface Pair {
    reference?: TokenInfo;
    candidate?: TokenInfo;
    isGenerated?: boolean;
  }

  const differ = $derived(tokens.status === 'diverged');
  const pairs: Pair[] = $derived([
    ...(differ
      ? tokens.alignment.map((pair) => ({
          reference: tokens.reference[pair.reference ?? -1],
          candidate: tokens.candidate[pair.candidate ?? -1],
        }))
      : tokens.candidate.map((token) => ({ reference: token, candidate: token }))),
    ...tokens.generated.map((candidate) => ({ candidate, isGenerated: true })),
  ]);
  const isWrong = (pair: Pair): boolean => !pair.isGenerated && pair.reference?.id !== pair.candidate?.id;

  let start = $derived(pairs.length > PAGE ? Math.max(0, pairs.findIndex(isWrong) - LEAD_IN) : 0);
  const note = $derived(
    [
      differ ? 'Reference above, candidate below' : `${tokens.candidate.length} in the prompt`,
      tokens.generated.length > 0 && `${tokens.generated.length} generated, in blue dashes`,
    ]
      .filter(Boolean)
      .join('; '),
  );
</script>

{#snippet chip(side: string, token: TokenInfo | undefined)}
  {#if differ}<span class="visually-hidden">{side}:</span>{/if}
  <span class={['chip', { gap: !token }]}>
    {#if token}<bdi>{tokenLabel(token)}</bdi>{#if token.text}<small>{token.id}</small>{/if}{:else}none{/if}
  </span>
{/snippet}

<Panel title="Tokens" {note}>
  {#snippet actions()}<Badge tone={toneOf(tokens.status)}>{STATUS_WORDS[tokens.status]}</Badge>{/snippet}
  {#if pairs.length === 0}<p class="muted">The candidate's trace holds no token IDs.</p>{/if}
  <ol class={['plain-list', { differ }]}>
    {#each pairs.slice(start, start + PAGE) as pair, index (index)}
      <li class={{ wrong: isWrong(pair), generated: pair.isGenerated }}>
        {#if differ && !pair.isGenerated}{@render chip('Reference', pair.reference)}{/if}
        {#if isWrong(pair)}<span class="sign">≠</span>{/if}
        {@render chip('Candidate', pair.candidate)}
      </li>
    {/each}
  </ol>
  <Pager bind:first={start} pageSize={PAGE} total={pairs.length} />
</Panel>

<style>
  ol {
    display: flex;
    flex-wrap: wrap;
    gap: var(--space-1) 3px;
  }

  .differ {
    row-gap: var(--space-3);
  }

  li {
    position: relative;
    display: flex;
    flex-direction: column;
    justify-content: flex-end;
    gap: 2px;
  }

  .chip {
    display: flex;
    align-items: baseline;
    justify-content: center;
    gap: var(--space-1);
    padding: 1px 5px;
    border: 1px solid var(--border);
    border-radius: 4px;
    background: var(--surface-sunken);
    font: var(--text-small) / 18px var(--font-mono);
  }

  small {
    color: var(--text-muted);
    font-size: 10px;
  }

  .wrong .chip {
    border-color: var(--bad);
    background: var(--bad-tint);
    color: var(--bad);
  }

  .wrong .gap {
    border-style: dashed;
    background: none;
    font-style: italic;
  }

  .sign {
    position: absolute;
    top: calc(50% - 6px);
    left: -4px;
    width: 12px;
    border-radius: 6px;
    background: var(--bad-fill);
    color: var(--on-fill);
    font-size: 10px;
    line-height: 12px;
    text-align: center;
  }

  .generated .chip {
    border: 1px dashed var(--accent);
    background: var(--accent-tint);
  }
</style>
