<!-- @component One answer's tokens, each with its probability on both sides. It opens on the answer with the worst token. -->
<script lang="ts">
  import { nats } from '../../../../../core/diagnosis/server/report/labels.ts';
  import type { ComparedAnswer } from '../../../../../core/diagnosis/server/report/server-report.ts';
  import { percent } from '../../../../../core/wording.ts';
  import Pager from '../../../../components/Pager.svelte';
  import Panel from '../../../../components/Panel.svelte';
  import { tokenLabel, visibleText } from '../words.ts';

  const { answers }: { answers: ComparedAnswer[] } = $props();

  const PAGE = 24;

  const peaks = $derived(answers.map(({ tokens }) => Math.max(...tokens.map(({ error }) => error))));
  let chosen = $derived(peaks.indexOf(Math.max(...peaks)));
  let start = $state(0);
  const answer = $derived(answers[chosen]);
  const hasOtherChoices = $derived(answer?.tokens.some(({ preferred }) => preferred));
</script>

{#snippet probability(value: number | null, side: string)}
  <td class="number">
    {#if value === null}
      <span class="muted">not given</span>
    {:else}
      {percent(value)}<span class={['bar', side]} style:--share={Math.min(1, value)}></span>
    {/if}
  </td>
{/snippet}

{#if answer}
  <Panel title="Token probabilities">
    {#snippet actions()}
      <select aria-label="Answer" bind:value={chosen} onchange={() => (start = 0)}>
        {#each answers as { label }, index (index)}<option value={index}>{index + 1}. {label}</option>{/each}
      </select>
    {/snippet}
    <pre><bdi>{answer.prompt}</bdi></pre>
    <table>
      <thead>
        <tr>
          <th class="number">Position</th>
          <th>Token</th>
          <th class="number">Server</th>
          <th class="number">Reference</th>
          <th class="number">Error</th>
          {#if hasOtherChoices}<th>Reference's choice</th>{/if}
        </tr>
      </thead>
      <tbody>
        {#each answer.tokens.slice(start, start + PAGE) as token, index (index)}
          <tr>
            <td class="number muted">{token.position}</td>
            <td class="mono token"><bdi>{tokenLabel(token)}</bdi></td>
            {@render probability(token.server, 'server')}
            {@render probability(token.reference, 'reference')}
            <td class={['number', { wrong: token.isWrong }]}>
              {#if token.isWrong}<span class="visually-hidden">Beyond the noise:</span>{/if}
              {nats(token.error)}
            </td>
            {#if hasOtherChoices}<td class="token">
                {#if token.preferred}
                  <bdi class="mono">{visibleText(token.preferred.text)}</bdi>
                  {percent(token.preferred.probability)}
                {/if}
              </td>{/if}
          </tr>
        {/each}
      </tbody>
    </table>
    <p class="muted small">
      Errors are in nats, over all the likely tokens that the server gave for that position. Those in bold red are
      beyond the noise.
    </p>
    <Pager bind:first={start} pageSize={PAGE} total={answer.tokens.length} />
  </Panel>
{/if}

<style>
  td {
    padding-block: 2px;
  }

  .token {
    overflow-wrap: anywhere;
  }

  .wrong {
    position: relative;
    color: var(--bad);
    font-weight: 600;
  }

  .bar {
    display: inline-block;
    width: 36px;
    height: 6px;
    margin-left: 6px;
    border-radius: 3px;
    background: linear-gradient(to right, var(--fill) calc(100% * var(--share)), var(--surface-hover) 0);
  }

  .server {
    --fill: var(--series-1);
  }

  .reference {
    --fill: var(--series-2);
  }
</style>
