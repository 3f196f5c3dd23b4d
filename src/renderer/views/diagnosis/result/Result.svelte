<script lang="ts">
  import type { DiagnosisResult, StageResult } from '../../../../core/diagnosis/result.ts';
  import { openGaps } from '../../../../core/diagnosis/labels.ts';
  import {
    describeBadCapture,
    describeErrorSize,
    describeWhere,
    isAt,
    limitsOfMatch,
    turnsOnHeadroom,
    VERDICT_WORDS,
  } from '../../../../core/diagnosis/report/phrases.ts';
  import Button from '../../../components/Button.svelte';
  import Deferred from '../../../components/Deferred.svelte';
  import Facts from '../../../components/Facts.svelte';
  import Notice from '../../../components/Notice.svelte';
  import Panel from '../../../components/Panel.svelte';
  import Prose from '../../../components/Prose.svelte';
  import { toneOf } from '../../../components/tone.ts';
  import Inspector from '../inspector/Inspector.svelte';
  import { session } from '../session.svelte.ts';
  import BatchRows from './BatchRows.svelte';
  import BoundaryMap from './BoundaryMap.svelte';
  import CauseCard from './CauseCard.svelte';
  import ErrorPlot from './ErrorPlot.svelte';
  import Evidence from './Evidence.svelte';
  import type { Cell } from './map-cells.ts';
  import TokenChips from './TokenChips.svelte';
  import FindingList from '../../../components/FindingList.svelte';
  import HeadroomPanel from './HeadroomPanel.svelte';
  import NextStep from './NextStep.svelte';
  import QualityPanel from './QualityPanel.svelte';
  import AnswerTokens from './server/AnswerTokens.svelte';
  import PositionPlot from './server/PositionPlot.svelte';
  import RankedCauses from './server/RankedCauses.svelte';
  import ServerChecks from './server/ServerChecks.svelte';

  /** `stale`: whether the files that it judged have changed since. */
  const { runId, result, stale = false }: { runId: string; result: DiagnosisResult; stale?: boolean } = $props();

  let inspected = $state.raw<StageResult | null>(null);
  let panels = $state<HTMLElement>();

  const { nextProbe, server } = $derived(result);
  // A usual loss is no fault, and the diagnosis has measured what it does.
  const findings = $derived(
    result.findings.filter(({ code, severity }) => code !== 'quantization-loss' || severity !== 'info'),
  );
  const tokensDiffer = $derived(result.tokens.status === 'diverged');
  const limits = $derived(limitsOfMatch(result));
  const leadsUnexplained = $derived(result.unexplained.some((each) => isAt(result.firstDivergence, each)));

  /** Tokens and sampling have no tensor, so their cells lead to the first panel about them. */
  function open({ boundary, stage }: Cell): void {
    inspected = stage;
    if (stage) return;
    const panel = panels?.querySelector<HTMLElement>(`[data-boundary="${boundary}"]`);
    panel?.focus({ preventScroll: true });
    panel?.scrollIntoView({ block: 'center' });
  }

  /** Focus starts at the verdict, so that it is read out, unless the user is typing. */
  function takeFocus(verdict: HTMLElement): void {
    if (document.activeElement === document.body) verdict.focus();
  }
</script>

{#snippet mapNames()}<Button onclick={() => (session.isMappingNames = true)}>Map the names</Button>{/snippet}

{#snippet tokens()}<div data-boundary="tokens" tabindex="-1"><TokenChips tokens={result.tokens} /></div>{/snippet}

{#snippet unexplained()}
  {#each result.unexplained as divergence, index (index)}
    <div data-boundary={divergence.boundary} tabindex="-1">
      <Panel title="No known cause fits">
        <p><Prose text="{describeErrorSize(divergence, result) ?? ''} {divergence.pattern.join(' ')}" /></p>
        <Facts facts={{ 'First seen': describeWhere(divergence, result) }} />
      </Panel>
    </div>
  {/each}
{/snippet}

<section aria-label="Verdict" tabindex="-1" {@attach takeFocus}>
  <Notice
    prominent
    tone={stale ? 'neutral' : toneOf(result.verdict)}
    title="{stale ? 'Was: ' : ''}{VERDICT_WORDS[result.verdict]}"
    actions={result.gaps.some(({ next }) => next.includes('name map')) ? mapNames : undefined}
  >
    <Prose text={result.summary} />
    {#if limits.length > 0}<p>Not checked: <Prose text={limits.join(' ')} /></p>{/if}
  </Notice>
</section>

{#each openGaps(result) as { what, next }, index (index)}
  <Notice tone="warn" title="Not verified"><Prose text="{what} {next}" /></Notice>
{/each}
{#if result.batch}<BatchRows batch={result.batch} />{/if}
{#each result.warnings as warning, index (index)}<Notice tone="warn"><Prose text={warning} /></Notice>{/each}
{#each result.faultyProbes as probe, index (index)}
  <Notice tone="warn" title="Bad capture">{describeBadCapture(probe)}</Notice>
{/each}

<div class="halves" bind:this={panels}>
  <div class="stack">
    {#if leadsUnexplained}{@render unexplained()}{/if}
    {#each result.causes as cause, index (index)}
      <div data-boundary={cause.boundary} tabindex="-1"><CauseCard {cause} {result} isFirst={index === 0} /></div>
    {/each}
    {#if !leadsUnexplained}{@render unexplained()}{/if}
    {#if tokensDiffer}{@render tokens()}{/if}
    {#if nextProbe}<NextStep probe={nextProbe} canRun={result.candidate.kind === 'model'} />{/if}
    {#if result.quality}<QualityPanel quality={result.quality} />{/if}
    {#if server}
      <RankedCauses ranking={server.ranking} />
      <AnswerTokens answers={server.answers} />
    {:else}
      <Deferred><BoundaryMap {result} onopen={open} /></Deferred>
    {/if}
  </div>

  <div class="stack">
    {#if server}
      {#if server.fit}<PositionPlot answers={server.answers} noise={server.fit.noise} />{/if}
      <ServerChecks report={server} />
    {:else}
      <Deferred><ErrorPlot stages={result.stages} onopen={(stage) => (inspected = stage)} /></Deferred>
    {/if}
    <Deferred>
      {#if !tokensDiffer && !server}{@render tokens()}{/if}
      <FindingList title="In the files" {findings} />
      {#if turnsOnHeadroom(result)}<HeadroomPanel headroom={result.headroom} />{/if}
      <Evidence {result} />
    </Deferred>
  </div>
</div>

{#if inspected}<Inspector {runId} {result} bind:stage={inspected} onclose={() => (inspected = null)} />{/if}

<style>
  section {
    outline: 0;
  }

  [data-boundary]:focus {
    border-radius: var(--radius-large);
    outline: 2px solid var(--accent);
  }

  .halves {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 1fr));
    gap: var(--space-4);
  }

  .stack {
    gap: var(--space-4);
  }
</style>
